"""The ``sc-mixtest`` command. Heavy imports wait until a command runs, so that ``--help`` is instant."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from sc_mixtest import __version__
from sc_mixtest.cli._rewording import one_line
from sc_mixtest.cli._signals import stoppable

F = TypeVar("F", bound=Callable[..., Any])

_INPUT = click.Path(exists=True, path_type=Path)
_INTERRUPTED = 130


def _shared_options(command: F) -> F:
    options = [
        click.option(
            "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder for the results."
        ),
        click.option("--overwrite", is_flag=True, help="Replace a result that is already there."),
        click.option(
            "--seed", default=0, type=click.IntRange(0, 2**32 - 1), metavar="N", help="Seeds every random choice."
        ),
        click.option("--threads", type=click.IntRange(1, 4096), metavar="N", help="By default, all cores."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110})
@click.version_option(__version__, prog_name="sc-mixtest")
def command() -> None:
    """Compare samples on a t-SNE or UMAP, and score batch mixing within cell states.

    Each command writes tables, figures and a report.html. To see one: sc-mixtest demo --out demo
    """


@command.command()
@click.argument("source", metavar="SHEET_OR_FILE", type=_INPUT)
@click.option("--group", required=True, metavar="KEY", help="Column of the groups to compare.")
@click.option("--replicate", metavar="KEY", help="Column of animals or donors. One that is in two groups is paired.")
@click.option("--no-replicates", is_flag=True, help="Each group is one sample: p-values speak of these cells alone.")
@click.option(
    "--cofactor", multiple=True, metavar="N", help="Apply arcsinh(x / N). Repeat as CHANNEL=N for each channel."
)
@click.option("--transformed", is_flag=True, help="The values are already transformed.")
@click.option("--compensate/--no-compensate", default=None, help="Whether to apply the FCS files' spillover matrices.")
@click.option("--channels", multiple=True, metavar="A,B,…", help="By default, all but time, scatter and the like.")
@click.option("--state", metavar="KEY", help="Compare within each state of this column.")
@click.option("--block", metavar="KEY", help="Permute replicates only within these blocks, such as days.")
@click.option("--reference", metavar="GROUP", help="Compare each group with this one, instead of all pairs.")
@click.option("--cells", type=click.IntRange(10), metavar="N", help="Most cells a sample. By default, up to 5,000.")
@click.option(
    "--map", "method", type=click.Choice(["tsne", "umap"], case_sensitive=False), help="Map to make.  [default: tsne]"
)
@click.option("--basis", metavar="KEY", help="Use this map of the h5ad, instead of making one.")
@click.option("--rep", metavar="KEY", help="X or a key of obsm. By default X, or the PCA if X is over 50 wide.")
@click.option("--pcs", type=click.IntRange(1), metavar="N", help="Use only the first columns of that key of obsm.")
@click.option("--perplexity", type=float, metavar="N", help="Of the t-SNE. A new one has 30.")
@click.option("--neighbors", type=int, metavar="N", help="Of the UMAP. A new one has 15.")
@click.option(
    "--umap-ab", type=(float, float), metavar="A B", help="The kernel of an existing UMAP that did not record it."
)
@click.option(
    "--correction", type=click.Choice(["holm", "bh"], case_sensitive=False), default="holm", help="For many tests."
)
@click.option("--permutations", type=int, metavar="N", help="By default, 9,999 of replicates or 999 of cells.")
@click.option(
    "--min-cells", default=10, type=click.IntRange(2, 1000), metavar="N", help="Leave smaller replicates out of a test."
)
@_shared_options
def compare(no_replicates: bool, out: Path, overwrite: bool, **options: Any) -> None:
    """Test whether groups of samples differ, by cross entropy and by overlap.

    SHEET_OR_FILE is an h5ad, a zarr store, or a sample sheet (CSV, TSV or xlsx) with a row for each CSV or FCS file:

    \b
        file,condition,mouse
        mock_1.fcs,mock,m1
        infected_1.fcs,infected,m7

    \b
        sc-mixtest compare samples.csv --group condition --replicate mouse --cofactor 150 --out results
    """  # noqa: D301
    if no_replicates == (options["replicate"] is not None):
        raise click.UsageError(
            "Give either --replicate with the column of animals or donors, "
            "or --no-replicates if each group is one sample."
        )
    from sc_mixtest.cli._compare import run_compare
    from sc_mixtest.cli._output import Destination
    from sc_mixtest.cli._request import Request

    destination = Destination(out, overwrite)
    destination.write([run_compare(Request(**options), destination)])


@command.command()
@click.argument("source", metavar="FILE", type=_INPUT)
@click.option("--batch", required=True, metavar="KEY", help="Column of batches.")
@click.option("--state", required=True, metavar="KEY", help="Column of cell states.")
@click.option("--rep", "reps", multiple=True, metavar="KEY", help="An embedding in obsm. Repeat it to compare several.")
@click.option("--pcs", type=click.IntRange(1), metavar="N", help="Use only the first columns of each embedding.")
@click.option("--neighbors", default=30, metavar="N", help="Cells in a neighbourhood.")
@click.option("--permutations", default=199, metavar="N", help="Shuffles behind each p-value.")
@_shared_options
def mixing(source: Path, out: Path, overwrite: bool, **options: Any) -> None:
    """Score batch mixing within each cell state, in one or several embeddings.

    FILE is an h5ad or a zarr store. Without --rep, the embedding is the one that scanpy's neighbours used; else X,
    if it has at most 50 variables; else the PCA. X is read only if it is the embedding.
    """
    from sc_mixtest.cli._mixing import run_mixing
    from sc_mixtest.cli._output import Destination
    from sc_mixtest.cli._store import open_store

    destination = Destination(out, overwrite)
    destination.protect([source])
    with open_store(source) as adata:
        part = run_mixing(adata, source.name, **options)
    destination.write([part])


@command.command()
@_shared_options
def demo(out: Path, overwrite: bool, seed: int, threads: int | None) -> None:
    """Run both analyses on simulated data with known answers."""
    from sc_mixtest.cli._demo import run_demo
    from sc_mixtest.cli._output import Destination

    destination = Destination(out, overwrite)
    destination.write(run_demo(seed, threads))


def main(args: Sequence[str] | None = None) -> int:
    """Run the command, and turn a user's mistake into one line."""
    try:
        with stoppable():
            command.main(args, prog_name="sc-mixtest", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.Abort:
        click.echo("Stopped.", file=sys.stderr)
        return _INTERRUPTED
    except (click.ClickException, ValueError, KeyError, OSError, MemoryError) as error:
        click.echo(f"Error: {one_line(error)}", file=sys.stderr)
        return getattr(error, "exit_code", 1)
    return 0
