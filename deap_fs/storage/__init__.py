"""Files of plain data: saved results, and the checkpoints from which a run resumes.

A checkpoint has two halves, and the modules follow them.

The *settings* say which call wrote the file. They are compared, and never restored.
``_descriptions`` turns them into short plain values, and ``_differences`` compares those.

The *state* is what the run has changed. It is restored, and never compared. ``_inventory`` finds
the objects behind a toolbox, ``_tracker`` watches which of them change, and ``_snapshots`` turns
them into plain data and back.

A `Journal` keeps both halves in one file, through ``_files`` and ``_codec``. Only ``_migrations``
knows how earlier versions differed.

This package imports no class of the layers above it. A class takes part by these optional members:

``checkpoint_settings()``
    Returns a dict of what identifies the object. Nothing else in it is then looked at.
``checkpoint_state``
    The names of the attributes that a run changes.
``checkpoint_forget()``, ``checkpoint_fitting()``, ``checkpoint_choices``
    A problem has these. The first empties its cache, the second is a context in which it fits the
    estimator itself, and the last says what the user left to the library.
"""

from deap_fs.storage._descriptions import ORIGIN as ORIGIN
from deap_fs.storage._descriptions import aliases as aliases
from deap_fs.storage._descriptions import defaults_of as defaults_of
from deap_fs.storage._descriptions import describe as describe
from deap_fs.storage._descriptions import holds_users_function as holds_users_function
from deap_fs.storage._fields import undone as undone
from deap_fs.storage._files import FORMAT, FilePath, StorageError
from deap_fs.storage._files import as_path as as_path
from deap_fs.storage._files import read as read
from deap_fs.storage._files import write as write
from deap_fs.storage._files import write_atomically as write_atomically
from deap_fs.storage._journal import Journal
from deap_fs.storage._logbooks import pack_logbook as pack_logbook
from deap_fs.storage._logbooks import unpack_logbook as unpack_logbook
from deap_fs.storage._migrations import stored_front as stored_front
from deap_fs.storage._shapes import GENERATORS as GENERATORS
from deap_fs.storage._shapes import attributes as attributes
from deap_fs.storage._tracker import Tracker as Tracker
from deap_fs.storage._values import differing_rows as differing_rows
from deap_fs.storage._values import has_changed as has_changed
from deap_fs.storage._values import is_repeatable as is_repeatable
from deap_fs.storage._values import same_values as same_values
from deap_fs.storage._variables import defaults as defaults
from deap_fs.storage._variables import users_methods as users_methods
from deap_fs.storage._variables import variables as variables

__all__ = ["FORMAT", "FilePath", "Journal", "StorageError"]
