"""What both halves of a bridge know. The launch code fills it in from `[hosts]`."""

from pathlib import Path

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Settings
from kinopsis.stream.link import Keys, is_loopback, split_address


class BridgeSettings(Settings):
    here: str
    addresses: dict[str, str]  # of every host
    keys: Path | None
    quality: int  # of the JPEG frames that this host sends
    fetch: tuple[str, ...]
    essential: tuple[str, ...]  # those of them that this host's nodes end with
    remote_nodes: dict[str, str]  # the host of each

    @property
    def others(self) -> list[str]:
        return [host for host in self.addresses if host != self.here]

    def load_keys(self) -> Keys | None:
        for address in self.addresses.values():
            split_address(address)
        if self.keys:
            return Keys(self.keys, self.here, self.others)
        if not all(map(is_loopback, self.addresses.values())):
            raise InputError("hosts beyond loopback need `keys`, which `kinopsis keys` makes")
        return None
