"""list, copy and build the container images"""

from __future__ import annotations

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from k8s_containerized_driver.cli import common
from k8s_containerized_driver.cli.imaging import (
    bases,
    build,
    recipes,
    selection,
    skopeo,
    tarballs,
    transfer,
)
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.spec import images, label_parsing
from k8s_containerized_driver.spec.images import Image
from k8s_containerized_driver.spec.labels import Labels

SOURCES = dict.fromkeys(recipe.source for recipe in recipes.RECIPES.values() if recipe.source)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        name: str, act: Callable[[argparse.Namespace], None]
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=act.__doc__, description=act.__doc__)
        command.set_defaults(act=act)
        _add_common_options(command)
        return command

    listing, mirror = add_command("list", _list), add_command("mirror", _mirror)
    save, load, building = (
        add_command("save", _save),
        add_command("load", _load),
        add_command("build", _build),
    )
    listing.add_argument("--digests", action="store_true", help="ask the registry for each digest")
    for each in (mirror, save):
        text = "the registry to copy from, instead of the public registries"
        each.add_argument("--from", dest="source", metavar="PREFIX", help=text)
    for each in (mirror, load):
        text = "the registry to copy to; by default, the label container_infra_prefix"
        each.add_argument("--to", metavar="PREFIX", help=text)
    for each in (mirror, save, load):
        text = "overwrite images that `images build` made"
        each.add_argument("--replace-built", action="store_true", help=text)
    for each in (save, load, building):
        text = "the directory of tarballs"
        each.add_argument("--dir", type=Path, required=True, metavar="DIR", help=text)
    for source in SOURCES:
        building.add_argument(
            f"--{source.option}", dest=source.option, type=Path, metavar="PATH", help=source.help
        )
    text = "build the service proxy sidecar, based on the haproxy image that the labels select"
    building.add_argument("--service-proxy", action="store_true", help=text)
    text = "the base image for NAME, or for every image that has a base; scratch means no base"
    building.add_argument("--base", action="append", default=[], metavar="[NAME=]IMAGE", help=text)


def _add_common_options(parser: argparse.ArgumentParser) -> None:
    common.add_labels_flag(parser)
    for option, metavar, text in (
        ("--only", "NAME[,NAME...]", "only these images"),
        ("--skip", "NAME[,NAME...]", "all but these images"),
        (
            "--insecure-registry",
            "HOST:PORT",
            "allow plain HTTP or unverified TLS for this registry",
        ),
    ):
        parser.add_argument(option, action="append", default=[], metavar=metavar, help=text)
    parser.add_argument("--ca-file", type=Path, metavar="FILE", help="a PEM file of extra CAs")
    parser.add_argument(
        "--authfile", type=Path, metavar="FILE", help="a credentials file from `skopeo login`"
    )


def run(arguments: argparse.Namespace) -> int:
    arguments.act(arguments)
    return 0


def _list(arguments: argparse.Namespace) -> None:
    """print each image's reference, as nodes would pull it"""
    labels, wanted = _choose(arguments, for_nodes=True)
    prefix = labels.container_infra_prefix
    if not arguments.digests:
        print("\n".join(image.reference(prefix) for image in wanted))
        return
    with _skopeo(arguments) as tool:
        _for_each(
            wanted, lambda i: transfer.resolve(tool, i, prefix).reference(prefix), result_only=True
        )


def _mirror(arguments: argparse.Namespace) -> None:
    """copy the images to a registry"""
    target = selection.target(arguments.to, label_parsing.split_flags(arguments.labels))
    source, wanted = _choose_to_copy(arguments)
    with _skopeo(arguments) as tool:
        copier = transfer.Transfer(tool, arguments.replace_built)
        _for_each(wanted, lambda image: copier.mirror(image, source, target))
    _print_registry_hint(target, tool)


def _save(arguments: argparse.Namespace) -> None:
    """copy the images to tarballs"""
    source, wanted = _choose_to_copy(arguments)
    with _skopeo(arguments) as tool:
        _make_directory(arguments.dir)
        copier = transfer.Transfer(tool, arguments.replace_built)
        _for_each(wanted, lambda image: copier.save(image, source, arguments.dir))
    _print_load_hint(arguments.dir)


def _load(arguments: argparse.Namespace) -> None:
    """copy the images from tarballs to a registry"""
    target = selection.target(arguments.to, label_parsing.split_flags(arguments.labels))
    _, wanted = _choose(arguments, sidecar=lambda i: tarballs.path_of(i, arguments.dir).exists())
    if not any(arguments.dir.glob("*.tar")):
        raise Refused(f"There are no tarballs in {arguments.dir}.")
    with _skopeo(arguments) as tool:
        copier = transfer.Transfer(tool, arguments.replace_built)
        _for_each(wanted, lambda image: copier.load(image, arguments.dir, target))
    _print_registry_hint(target, tool)


def _build(arguments: argparse.Namespace) -> None:
    """build system container images from binaries, as tarballs"""
    sources = {source: path for source in SOURCES if (path := vars(arguments)[source.option])}
    if not sources and not arguments.service_proxy:
        options = ", ".join(f"--{source.option}" for source in SOURCES)
        raise Refused(f"Give {options} or --service-proxy.")
    possible = [name for name, recipe in recipes.RECIPES.items() if recipe.source in sources]
    possible += [images.SERVICE_PROXY] if arguments.service_proxy else []
    labels, wanted = _choose(arguments, among=possible, sidecar=lambda _: True)
    prefix = labels.container_infra_prefix
    (haproxy,) = (image for image in images.every(labels) if image.name == "haproxy")
    base_images = bases.choose(
        arguments.base, haproxy.reference(None if prefix == f"{selection.NO_REGISTRY}/" else prefix)
    )
    with _skopeo(arguments) as tool, tempfile.TemporaryDirectory() as scratch:
        programs = build.gather(wanted, sources, Path(scratch))
        common.warn(build.check_versions(wanted, programs))
        _make_directory(arguments.dir)
        builder = build.Builder(tool, programs, base_images, Path(scratch))

        def build_one(image: Image) -> str:
            digest = builder.build(image, arguments.dir)
            if image.digest not in (None, digest):
                common.warn([f"{image.name} is pinned to another digest. Change the pin."])
            return f"built {digest}"

        _for_each(wanted, build_one)
    _print_load_hint(arguments.dir)


def _choose(
    arguments: argparse.Namespace,
    for_nodes: bool = False,
    among: Sequence[str] = (),
    sidecar: Callable[[Image], bool] = lambda _: False,
) -> tuple[Labels, list[Image]]:
    """Return the labels and the images that the command applies to."""
    # The service proxy image exists only once it is built, so `sidecar` decides whether to list it.
    parsed = selection.labels(label_parsing.split_flags(arguments.labels), for_nodes)
    known = [*images.every(parsed.labels), *filter(sidecar, [images.service_proxy(parsed.labels)])]
    every = [image for image in known if image.name in among or not among]
    wanted = selection.narrow(every, arguments.only, arguments.skip)
    common.warn(parsed.warnings)
    return parsed.labels, wanted


def _choose_to_copy(arguments: argparse.Namespace) -> tuple[str | None, list[Image]]:
    source = None if arguments.source is None else selection.prefix("--from", arguments.source)
    labels, wanted = _choose(arguments)
    suffixed = [image.name for image in wanted if image.tag == labels.kube_tag and "-" in image.tag]
    if suffixed and not source:
        raise Refused(
            f"No public registry has images with the tag {labels.kube_tag}. Give --from PREFIX, "
            f"or build the images and give --skip {','.join(suffixed)}."
        )
    return source, wanted


def _skopeo(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[skopeo.Skopeo]:
    insecure = selection.hosts(arguments.insecure_registry)
    return skopeo.ready(insecure, arguments.ca_file, arguments.authfile)


def _make_directory(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise Refused(f"Cannot write in {path}: {error.strerror}.") from None


def _for_each(
    wanted: Sequence[Image], act: Callable[[Image], str], result_only: bool = False
) -> None:
    """Run `act` on every image and print each result. A failure does not stop the other images."""
    failed = []
    for number, image in enumerate(wanted, 1):
        name = f"{image.name}:{image.tag}"
        try:
            outcome = act(image)
        except (DriverError, OSError) as error:
            failed.append(name)
            print(f"{common.PROGRAM}: {name}: {error}", file=sys.stderr)
        else:
            print(
                outcome if result_only else f"[{number}/{len(wanted)}] {name}: {outcome}",
                flush=True,
            )
    if failed:
        raise DriverError(f"{len(failed)} of {len(wanted)} images failed: {', '.join(failed)}.")


def _print_load_hint(directory: Path) -> None:
    print(f"The tarballs are in {directory}. With the same --labels, run:")
    print(f"    {common.PROGRAM} images load --dir DIR --to PREFIX")


def _print_registry_hint(target: str, tool: skopeo.Skopeo) -> None:
    print(f"Set the label container_infra_prefix={target} or, for all clusters, in magnum.conf:")
    print(f"    [k8s_containerized]\n    default_container_infra_prefix = {target}")
    if (host := target.partition("/")[0]) in tool.insecure_registries:
        print(f"In both cases, add this to magnum.conf too:\n    insecure_registries = {host}")
