"""The first pass of a run that was given none: a new edit of the folder's file, the name's own, or the default."""

from dataclasses import replace

from ltr_plugin.api.run.folder import FIRST_PASS, RunFolder
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.hybrid import first_pass_on
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.progress import log
from ltr_plugin.core.setup import Setup
from ltr_plugin.features.encoders import with_encoders
from ltr_plugin.io.text import write_json_text
from ltr_plugin.serving.kept_search import KeptSearch

# The search that the folder's file held at the last run, and the version that this run made with it, or 0.
_LAST_READ = "first pass last read"


def first_pass_for(folder: RunFolder, kept: KeptSearch | None, is_live: bool) -> FirstPass | None:
    """None for a new name, which starts with the default."""
    search, number = folder.notes.get(_LAST_READ, (None, 0))
    own = folder.read(FIRST_PASS, FirstPass.read)
    overtaken = kept and own and own.to_dict() == search and kept.version.number > number
    if not overtaken and (edited := folder.reused(FIRST_PASS)):
        return FirstPass.read(edited)
    if kept:
        log.info("Keeping the first pass of %s. To change it, give --first-pass.", kept.version.id)
        return kept.first_pass
    if own:
        log.info("Using %s, from an earlier run. To change it, give --first-pass.", folder.path / FIRST_PASS)
    elif is_live:
        raise InputError("The record of the live version is lost, and with it the first pass. Give --first-pass.")
    return own


def with_first_pass_on(setup: Setup, cluster: Cluster, index: Index) -> Setup:
    """A hybrid first pass takes the encoders that the set-up or the index names."""
    named = with_encoders(index, setup.encoders) if setup.first_pass and setup.first_pass.vectors else index
    return replace(setup, first_pass=first_pass_on(cluster, named, setup.first_pass))


def write_first_pass(first_pass: FirstPass, folder: RunFolder, number: int) -> None:
    """Draft the file for the version of this number, unless the folder's own holds the same search."""
    own = folder.read(FIRST_PASS, FirstPass.read)
    folder.notes[_LAST_READ] = own and own.to_dict(), number if own == first_pass else 0
    if own != first_pass:
        write_json_text(folder.drafts / FIRST_PASS, first_pass.to_dict())
