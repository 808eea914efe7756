"""What python-heatclient gives the driver, with the checks that Heat's API makes."""

from __future__ import annotations

import copy
import json
from types import SimpleNamespace

from heatclient import exc

from tests.model.simulation import stacks


class Record(SimpleNamespace):
    def to_dict(self):
        return dict(vars(self))


def error(kind, name, message):
    return kind(json.dumps({"error": {"type": name, "message": message}}))


class HeatApi:
    def __init__(self, engine, log):
        self._engine, self._log = engine, log

    def client(self, read, write):
        """Return a client whose calls go through `read` and `write`, where the faults are."""

        def manager(reads, writes=()):
            calls = {name: read(call) for name, call in reads.items()}
            return SimpleNamespace(**calls, **{name: write(call) for name, call in writes})

        return SimpleNamespace(
            stacks=manager(
                {"get": self._get, "list": self._list}
                | {"template": self._template, "files": self._files},
                (("create", self._create), ("update", self._update), ("delete", self._delete)),
            ),
            actions=manager({}, (("cancel_without_rollback", self._cancel),)),
            resources=manager({"list": self._resources, "metadata": self._metadata}),
            events=manager({"list": self._events}),
        )

    def top_stacks(self):
        found = self._engine.stacks.values()
        return [each for each in found if not each.is_nested and each.status != "DELETE_COMPLETE"]

    def _find(self, reference, deleted_too=False):
        """Heat shows a deleted stack only to a caller who gives its ID."""
        key = reference.rpartition("/")[2]
        named = (each for each in self.top_stacks() if each.name == key)
        stack = self._engine.stacks.get(key) or next(named, None)
        if not stack or (stack.status == "DELETE_COMPLETE" and not deleted_too):
            message = f"The Stack ({key}) could not be found."
            raise error(exc.HTTPNotFound, "EntityNotFound", message)
        return stack

    def _summary(self, stack):
        return {
            "id": stack.id,
            "stack_name": stack.name,
            "stack_status": stack.status,
            "stack_status_reason": stack.reason,
            "creation_time": stack.created,
            "updated_time": stack.updated,
            "tags": list(stack.tags),
        }

    def _list(self, tags):
        return [Record(**self._summary(each)) for each in self.top_stacks() if tags in each.tags]

    def _get(self, reference, resolve_outputs=True):
        stack = self._find(reference, deleted_too=True)
        schemas = stack.template.get("parameters") or {}
        shown = {name: _as_text(stack.parameter(name), each) for name, each in schemas.items()}
        found = Record(**self._summary(stack), timeout_mins=stack.timeout, parameters=shown)
        if resolve_outputs and stack.action != "DELETE":
            outputs = stack.outputs().items()
            found.outputs = [{"output_key": key, "output_value": each} for key, each in outputs]
        return found

    def _template(self, reference):
        return copy.deepcopy(self._find(reference, deleted_too=True).template)

    def _files(self, reference):
        return dict(self._find(reference, deleted_too=True).files)

    def _resources(self, reference):
        return [
            Record(
                resource_name=name,
                resource_type=each.type,
                physical_resource_id=each.id,
                resource_status=each.status,
                resource_status_reason=each.reason,
            )
            for name, each in self._find(reference, deleted_too=True).resources.items()
        ]

    def _metadata(self, reference, name):
        if not (resource := self._find(reference).resources.get(name)):
            raise error(exc.HTTPNotFound, "ResourceNotFound", f"No resource {name}.")
        return copy.deepcopy(resource.signals)

    def _events(self, reference, marker=None, **_order):
        events = list(enumerate(self._find(reference, deleted_too=True).events))
        return [
            Record(id=str(number), event_time=time, resource_name=name, resource_status=status)
            for number, (time, name, status) in events[int(marker) + 1 if marker else 0 :]
        ]

    def _create(self, stack_name, template, files, parameters, tags, timeout_mins, **_options):
        if any(each.name == stack_name for each in self.top_stacks()):
            message = f"The Stack ({stack_name}) already exists."
            raise error(exc.HTTPConflict, "StackExists", message)
        template = _parsed(template)
        if unknown := parameters.keys() - (template.get("parameters") or {}).keys():
            message = f"The Parameter ({min(unknown)}) was not defined in template."
            raise error(exc.HTTPBadRequest, "UnknownUserParameter", message)
        _check_none_is_missing(template, parameters)
        stack = self._engine.add(stack_name, tags=tuple(tags.split(",")), timeout=timeout_mins)
        stack.template, stack.files, stack.given = template, dict(files), dict(parameters)
        self._start(stack, "CREATE")
        return {"stack": {"id": stack.id}}

    def _update(self, reference, existing, template=None, files=(), parameters=(), **options):
        assert existing, "Only PATCH is simulated."
        stack = self._find(reference)
        if stack.action == "DELETE":
            message = "Updating a stack when it is deleting is not supported."
            raise error(exc.HTTPBadRequest, "NotSupported", message)
        template = _parsed(template) if template else stack.template
        schemas, cleared = template.get("parameters") or {}, options.get("clear_parameters", ())
        kept = {name: value for name, value in stack.given.items() if name not in cleared}
        # Heat drops the value of a parameter that the new template does not declare.
        given = {
            name: value for name, value in (kept | dict(parameters)).items() if name in schemas
        }
        for name in schemas.keys() & stack.template["parameters"].keys():
            value = given.get(name, schemas[name].get("default"))
            if schemas[name].get("immutable") and value != stack.parameter(name):
                message = f"The following parameters are immutable and may not be updated: {name}"
                raise error(exc.HTTPBadRequest, "ImmutableParameterModified", message)
        _check_none_is_missing(template, given)
        stack.template, stack.files, stack.given = template, stack.files | dict(files), given
        stack.timeout = options.get("timeout_mins") or stack.timeout
        self._start(stack, "UPDATE")

    def _delete(self, reference):
        self._start(self._find(reference), "DELETE")

    def _cancel(self, reference):
        stack = self._find(reference)
        if not stack.is_being_built:
            message = f"Cancelling update when stack is {stack.status} is not supported."
            raise error(exc.HTTPBadRequest, "NotSupported", message)
        self._log(f"Heat takes the cancel of {stack.name}")
        self._engine.cancel(stack)

    def _start(self, stack, action):
        self._log(f"Heat takes the {action} of {stack.name}")
        self._engine.start(stack, action)


def _parsed(template):
    return stacks.parse(template) if isinstance(template, str) else template


def _check_none_is_missing(template, given):
    for name, schema in (template.get("parameters") or {}).items():
        if name not in given and "default" not in schema:
            message = f"The Parameter ({name}) was not provided."
            raise error(exc.HTTPBadRequest, "UserParameterMissing", message)


def _as_text(value, schema):
    if schema.get("hidden"):
        return "******"
    if schema["type"] == "json":
        return json.dumps(value)
    return ",".join(value) if isinstance(value, (list, tuple)) else str(value)
