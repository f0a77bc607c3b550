import os
import subprocess
import sys
from functools import partial
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import blobs, texts, words
from matplotlib.collections import PolyCollection, QuadMesh
from matplotlib.colors import to_hex

import sc_mixtest as smt

PLOTS = [smt.pl.mixing_table, smt.pl.batch_composition, smt.pl.mixing_distribution, smt.pl.mixing_sensitivity]


def score(adata, **options):
    smt.tl.within_state_mixing(adata, **options)
    smt.tl.mixing_sensitivity(adata)
    return adata


@pytest.fixture
def adata():
    return score(smt.datasets.simulated_batches())


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def points(ax, label):
    (line,) = (line for line in ax.lines if line.get_label().startswith(label))
    return {row_names(ax)[int(y)]: x for x, y in line.get_xydata() if not np.isnan(x)}


def test_table_tells_sure_scores_from_chance_and_from_none(adata):
    ax = smt.pl.mixing_table(adata)
    table = smt.get.mixing(adata).set_index("state")
    assert points(ax, "Less mixed") == table["mixing"][table["pvalue"] <= 0.05].to_dict()
    assert points(ax, "Chance") == table["mixing"][table["pvalue"] > 0.05].to_dict()
    assert "rare" in points(ax, "Chance")
    assert row_names(ax)[0] == "separated"
    assert "not assessed: single batch" in words(ax)
    for too_few in (0, 10):
        assert len(points(smt.pl.mixing_table(score(adata, n_permutations=too_few)), "Not tested")) == 6


def test_table_marks_uneven_batches():
    adata = blobs(n_dims=20, n_states=1)
    adata.obsm["X_pca"] = np.random.default_rng(0).normal(size=(600, 20))
    adata.obsm["X_pca"][(adata.obs["batch"] == "b0").to_numpy()] *= 3
    assert list(points(smt.pl.mixing_table(score(adata)), "A batch is far")) == ["s0"]


def test_table_uses_the_objects_colours_by_name(adata):
    adata.obs["batch"] = adata.obs["batch"].cat.reorder_categories(["batch 3", "batch 2", "batch 1"])
    adata.uns["batch_colors"] = ["#0000ff", "#00ff00", "#ff0000"]
    ax = smt.pl.mixing_table(adata, states=["mixed, unbalanced"])
    (bars,) = (item for item in ax.collections if isinstance(item, PolyCollection))
    widths = np.array([np.ptp(path.vertices[:, 0]) for path in bars.get_paths()])
    assert [to_hex(color) for color in bars.get_facecolor()] == ["#ff0000", "#00ff00", "#0000ff"]
    np.testing.assert_allclose(widths / widths.sum(), np.array([540, 45, 45]) / 630)


@pytest.mark.parametrize("value", ["proportion", "separation", "reach", "neighbor_share"])
def test_heat_map_holds_the_table(adata, value):
    ax = smt.pl.batch_composition(adata, value)
    (mesh,) = (item for item in ax.collections if isinstance(item, QuadMesh))
    table = smt.get.mixing(adata, "batch").pivot(index="state", columns="batch", values=value)
    np.testing.assert_allclose(mesh.get_array().filled(np.nan), table.loc[row_names(ax)])


def test_distribution_shows_means_beside_expectations(adata):
    ax = smt.pl.mixing_distribution(adata, "entropy")
    table = smt.get.mixing(adata).set_index("state")
    assert points(ax, "mean") == table["entropy"].dropna().to_dict()
    assert points(ax, "expected") == table["entropy_expected"].dropna().to_dict()


def test_sensitivity_draws_the_sizes_that_were_used(adata):
    ax = smt.pl.mixing_sensitivity(adata, states=["rare", "slightly shifted"])
    table = smt.get.mixing(adata, key="mixing_sensitivity").query("state == 'slightly shifted'")
    assert list(ax.lines[0].get_xdata()) == [6, 6, 6]
    np.testing.assert_allclose(ax.lines[1].get_xydata(), table[["n_neighbors", "mixing"]].astype(float))


def test_changed_cells_are_never_drawn_against_the_stored_table(adata):
    relabelled = adata.copy()
    relabelled.obs["cell_type"] = relabelled.obs["cell_type"].array[::-1]
    for changed in (adata[:1000].copy(), relabelled):
        with pytest.raises(ValueError, match=r"have changed.*smt\.tl\.within_state_mixing"):
            smt.pl.mixing_distribution(changed)
    assert words(smt.pl.mixing_table(relabelled)) == words(smt.pl.mixing_table(adata))
    assert words(smt.pl.mixing_distribution(adata[::-1].copy())) == words(smt.pl.mixing_distribution(adata))


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("own_axes", [False, True])
def test_labels_are_drawn_as_typed(plot, own_axes):
    adata = blobs()
    names = ["_a $\\nope{$", "T/NK é", "<b>"]
    for key in ("batch", "cell_type"):
        adata.obs[key] = adata.obs[key].cat.rename_categories(names)
    given = plt.subplots()[1] if own_axes else None
    ax = plot(score(adata), ax=given)
    assert given in (None, ax)
    assert set(names) <= {text.get_text() for text in texts(ax)}
    assert set(adata.uns) == {"mixing", "mixing_sensitivity"}


@pytest.mark.parametrize("plot", [*PLOTS[:1], partial(PLOTS[1], value="separation"), *PLOTS[2:]])
@pytest.mark.filterwarnings("ignore:No state has")
def test_nothing_to_assess(plot):
    assert "not assessed" in words(plot(score(blobs(n_batches=1))))


@pytest.fixture(scope="module")
def crowded():
    return score(blobs(80_000, n_states=1000, n_batches=500, n_dims=2), n_permutations=0)


@pytest.mark.parametrize("plot", PLOTS)
def test_a_thousand_states_stay_legible(crowded, plot):
    ax = plot(crowded)
    assert "least mixed of 1,000 states" in words(ax)
    assert max(ax.figure.get_size_inches()) < 26
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert not any(first.overlaps(second) for first, second in pairwise(boxes))


def test_a_first_plot_leaves_a_notebook_showing_later_ones(tmp_path):
    (tmp_path / "notebook.py").write_text(
        "import matplotlib; from matplotlib.backends.backend_agg import FigureCanvas; matplotlib.interactive(True)"
    )
    script = (
        "import matplotlib as mpl, sc_mixtest as smt; adata = smt.datasets.simulated_batches();"
        "smt.tl.within_state_mixing(adata); mpl.rcParams['font.size'] = 20; before = mpl.is_interactive();"
        "smt.pl.mixing_table(adata); print(before, mpl.is_interactive(), mpl.rcParams['font.size'])"
    )
    env = os.environ | {"MPLBACKEND": "module://notebook"}
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True) == "False True 20.0\n"
    )
