"""Files of plain data: saved results, and the journals that let a run resume."""

from deap_fs.storage._descriptions import GLOBAL_STREAMS as GLOBAL_STREAMS
from deap_fs.storage._descriptions import aliases as aliases
from deap_fs.storage._descriptions import describe as describe
from deap_fs.storage._descriptions import essentials as essentials
from deap_fs.storage._files import FORMAT, FilePath, StorageError
from deap_fs.storage._inventory import Inventory as Inventory
from deap_fs.storage._inventory import progress as progress
from deap_fs.storage._journal import Journal
from deap_fs.storage._logbooks import pack_logbook as pack_logbook
from deap_fs.storage._logbooks import unpack_logbook as unpack_logbook
from deap_fs.storage._values import same_values as same_values

__all__ = ["FORMAT", "FilePath", "Journal", "StorageError"]
