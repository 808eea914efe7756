"""Cinder's back end, which stores no data. lab.machines creates the disks that a server sees."""

from typing import Any

from cinder.volume import driver


class Driver(driver.VolumeDriver):
    def _do_nothing(self, *arguments: Any, **more: Any) -> None:
        pass

    check_for_setup_error = create_volume = delete_volume = _do_nothing
    create_snapshot = delete_snapshot = create_volume_from_snapshot = extend_volume = _do_nothing
    ensure_export = create_export = remove_export = terminate_connection = _do_nothing

    def clone_image(self, *arguments: Any) -> tuple[None, bool]:
        return None, True

    def initialize_connection(self, *arguments: Any, **more: Any) -> dict[str, object]:
        return {"driver_volume_type": "local", "data": {}}

    def get_volume_stats(self, refresh: bool = False) -> dict[str, object]:
        names = ("volume_backend_name", "vendor_name", "driver_version", "storage_protocol")
        return {**dict.fromkeys(names, "lab"), "total_capacity_gb": 9999, "free_capacity_gb": 9999}
