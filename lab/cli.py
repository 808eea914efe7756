"""tools/lab: a cloud on this machine."""

import argparse
import signal
import sys

from lab import access, services
from lab.machines import record
from lab.options import EXTRAS, Options
from lab.processes import LabError, say


def add_options(up: argparse.ArgumentParser) -> None:
    up.add_argument("--magnum", metavar="VERSION", default="23", help="20, 21, 22 or 23 (default)")
    up.add_argument("--instant", action="store_true", help="use stand-in APIs; boot no server")
    up.add_argument("--tls", action="store_true", help="use TLS from a private CA everywhere")
    text = f"also run these services: any of {','.join(EXTRAS)}"
    up.add_argument("--with", dest="extras", action="append", metavar="SERVICES", help=text)
    text = "mirror the driver's default images (or those under PREFIX), and boot those"
    up.add_argument("--upstream-images", nargs="?", const="", metavar="PREFIX", help=text)


def options_of(arguments: argparse.Namespace) -> Options:
    # Imported late, like lifecycle, so that the frequently used commands start quickly.
    from lab.build import magnum

    number = magnum.number(arguments.magnum)
    extras = set(" ".join(arguments.extras or []).lower().replace(",", " ").split())
    if unknown := extras - set(EXTRAS):
        raise LabError(f"--with takes {', '.join(EXTRAS)}, and not {', '.join(sorted(unknown))}.")
    if extras and arguments.instant:
        raise LabError("--with needs the real Nova and Neutron, so it cannot go with --instant.")
    chosen = [name for name in EXTRAS if name in extras]
    return Options(number, arguments.instant, arguments.tls, arguments.upstream_images, chosen)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="tools/lab", description="A cloud on this machine.")
    verbs = top.add_subparsers(dest="verb", required=True, metavar="COMMAND")
    add_options(verbs.add_parser("up", help="build what is missing, and start the lab"))
    verbs.add_parser("status", help="exit with 0 only if the lab is up")
    verbs.add_parser("down", help="stop the lab; its clusters are lost")
    driver = verbs.add_parser(
        "driver", help="install another revision of the driver in the running lab"
    )
    driver.add_argument("revision", nargs="?", help="a git revision; by default, the checkout")
    member = verbs.add_parser("exec", help="run a command as a member of the project `demo`")
    node = verbs.add_parser("node", help="run a command as root on a server")
    power = verbs.add_parser("power", help="switch a server on or off, cut its power, or freeze it")
    user_data = verbs.add_parser("user-data", help="show a server's decoded user data")
    for verb in (node, power, user_data):
        verb.add_argument("server", help="the server's name or ID in Nova")
    power.add_argument("switch", choices=[*access.POWER, *access.FREEZER])
    service = verbs.add_parser(
        "service", help="kill, start, pause or resume one of the cloud's services"
    )
    service.add_argument("name", choices=services.RESTARTABLE)
    service.add_argument("action", choices=services.ACTIONS)
    for verb in (member, node):
        verb.add_argument("command", nargs=argparse.REMAINDER)
    return top


def dispatch(arguments: argparse.Namespace) -> None:
    if arguments.verb in ("exec", "node"):
        command = arguments.command[arguments.command[:1] == ["--"] :]
        if not command:
            raise LabError(f"tools/lab {arguments.verb} needs a command, such as bash.")
        # Python ignores SIGPIPE, and the command would inherit that setting.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        if arguments.verb == "exec":
            access.as_member(command)
        access.on_server(arguments.server, command)
    elif arguments.verb == "status":
        print(access.status())
    elif arguments.verb == "power":
        access.power(arguments.server, arguments.switch)
    elif arguments.verb == "service":
        access.control_service(arguments.name, arguments.action)
    elif arguments.verb == "user-data":
        from lab import user_data

        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        raw = record.find(arguments.server).user_data.read_bytes()
        for name, text in user_data.parts(raw).items():
            print(f"==> {name} <==\n{text}\n")
    else:
        from lab import lifecycle

        if arguments.verb == "up":
            lifecycle.up(options_of(arguments))
        elif arguments.verb == "driver":
            lifecycle.change_driver(arguments.revision)
        else:
            lifecycle.down()


if __name__ == "__main__":
    try:
        dispatch(parser().parse_args())
    except LabError as error:
        say(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
