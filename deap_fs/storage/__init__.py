"""Files of plain data: saved results, and the journals that let a run resume."""

from deap_fs.storage.files import FORMAT, FilePath, StorageError
from deap_fs.storage.journal import Journal

__all__ = ["FORMAT", "FilePath", "Journal", "StorageError"]
