"""Converting the checkpoints of earlier versions as they are loaded.

No other part of this package knows how those versions differed. A migration reads the public
attributes of the call's problems, to tell a change of the library from a change of the user's.
Saved results need no migration.
"""

from typing import Any

from deap_fs.storage._files import Stored
from deap_fs.storage._migrations._format1 import Format1
from deap_fs.storage._migrations._format2 import EarlierChoices
from deap_fs.storage._migrations._present import Migration
from deap_fs.storage._migrations._selector import stored_front

__all__ = ["REVISION", "Migration", "migration_for", "stored_front"]

# Counts the changes to what the library chooses for a problem: its folds, its task and its
# selectable columns. A file without a revision is from before only facts decided those.
REVISION = 1


def migration_for(file: Stored, settings: dict[str, Any], has_edits: bool) -> Migration:
    """Return the migration of a checkpoint, for a call with these settings.

    ``has_edits`` says that a number which the user's functions read differs from the stored one.
    """
    if file.content.get("revision") == REVISION:
        return Migration()
    return (Format1 if file.format == 1 else EarlierChoices)(file, settings, has_edits)
