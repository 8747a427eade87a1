"""Files of plain data: saved results, and the checkpoints from which a run resumes.

A `Journal` is one checkpoint file. It compares the run's settings with the stored ones, by their
descriptions, and holds whatever state its owner gives it. A `Tracker` supplies that state for the
objects behind a toolbox.

This package knows no class of the layers above it. A class takes part by three optional members:

``checkpoint_settings()``
    Returns a dict of what identifies the object. Nothing else in it is then looked at.
``checkpoint_state``
    The names of the attributes that a run changes.
``checkpoint_forget()``
    Empties a cache of objective values.
"""

from deap_fs.storage._descriptions import ORIGIN as ORIGIN
from deap_fs.storage._descriptions import aliases as aliases
from deap_fs.storage._descriptions import describe as describe
from deap_fs.storage._files import FORMAT, FilePath, StorageError
from deap_fs.storage._files import as_path as as_path
from deap_fs.storage._files import read as read
from deap_fs.storage._files import write as write
from deap_fs.storage._journal import Journal
from deap_fs.storage._journal import defaults_of as defaults_of
from deap_fs.storage._logbooks import pack_logbook as pack_logbook
from deap_fs.storage._logbooks import unpack_logbook as unpack_logbook
from deap_fs.storage._migrations import upgrade_run as upgrade_run
from deap_fs.storage._shapes import GLOBAL_STREAMS as GLOBAL_STREAMS
from deap_fs.storage._shapes import attributes as attributes
from deap_fs.storage._shapes import content as content
from deap_fs.storage._shapes import fill as fill
from deap_fs.storage._tracker import Tracker as Tracker
from deap_fs.storage._values import differing_rows as differing_rows
from deap_fs.storage._values import same_values as same_values

__all__ = ["FORMAT", "FilePath", "Journal", "StorageError"]
