"""FrameworkController's storage. v1 has a block for each kind, and v2 one flat block."""

from typing import Annotated

from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.core.values import Reference
from polyaxon.formats.nni.keys import KeyReader, folded, required, value
from polyaxon.spec.attachments import AbsolutePath, AzureShare, Nfs, StorageRequest
from polyaxon.spec.fields import matching
from polyaxon.spec.scalars import shown

MOUNT_PATH = "/tmp/mount"
KINDS = ("nfs", "azureStorage", "pvc")
_V2_KEYS = ("server", "path", "azureAccount", "azureShare", "keyVaultName", "keyVault", "keyVaultKey", "keyVaultSecret")
_Server = Annotated[str, matching(r"(?a)[\w.:\[\]-]{1,253}", "a server", "write its address, such as 10.0.0.5")]


def read_v1_storage(config: KeyReader) -> StorageRequest | None:
    blocks = {name: config.section(name) for name in (*KINDS, "keyVault")}
    at, given = config.find("storage"), [name for name in KINDS if blocks[name].at.is_written]
    kind = given[0] if len(given) == 1 and not at.is_written else _kind(at)
    if kind is None:
        return None
    used = [kind, "keyVault"] if kind == "azureStorage" else [kind]
    for name, block in blocks.items():
        if name in used:
            required(block.at)
        else:
            config.ignore({name: f"the storage is {kind}"})
    storage = _storage(kind, blocks[kind], blocks["keyVault"])
    for name in used:
        blocks[name].finish()
    return storage


def read_v2_storage(service: KeyReader) -> StorageRequest | None:
    block = service.section("storage")
    required(block.at)
    new, old = block.find("storageType"), block.find("storage")
    if old.is_written and not new.is_written:  # That spelling has no default account.
        required(service.find("serviceAccountName"))
    if (kind := _kind(old if old.is_written and not new.is_written else new)) is None:
        return None
    if old.is_written and new.is_written and _kind(old) not in (kind, None):
        old.error(f"this differs from {new.key}; remove it")
    storage = _storage(kind, block, block)
    block.ignore({key: f"the storage is {kind}" for key in _V2_KEYS if not block.knows(key)})
    block.finish()
    return storage


def _kind(at: Cursor) -> str | None:
    written = value(str, required(at))
    kind = next((kind for kind in KINDS if folded(kind) == folded(written or "")), None)
    if written is not None and kind is None:
        at.error(f"the storage {shown(written)} is not supported; write {one_of(KINDS)}")
    return kind


def _storage(kind: str, block: KeyReader, vault: KeyReader) -> StorageRequest | None:
    if kind == "pvc":
        return StorageRequest(mount_path=block.need(AbsolutePath, "path") or "")
    if kind == "nfs":
        server, path = block.need(_Server, "server"), block.need(AbsolutePath, "path")
        return StorageRequest(mount_path=MOUNT_PATH, nfs=Nfs(server=server, path=path)) if server and path else None
    account, share = block.need(Reference, "azureAccount", "accountName"), block.need(Reference, "azureShare")
    vault_names = ("keyVaultName", "keyVault", "vaultName")
    name, key = vault.need(Reference, *vault_names), vault.need(Reference, "keyVaultKey", "keyVaultSecret", "name")
    if not (account and share and name and key):
        return None
    vault.find(*vault_names).warning(
        f"the key vault {name} is not asked: the account and its key come from the catalogue's secret {key}"
    )
    return StorageRequest(mount_path=MOUNT_PATH, azure=AzureShare(account=account, share=share, key=key))
