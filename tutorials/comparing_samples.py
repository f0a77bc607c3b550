# %% [markdown]
# # Do these samples differ?
#
# Run this as a script, or cell by cell in an editor. The mice are simulated: "sham" is drawn exactly as "control" is,
# and in "treated" the monocytes have changed. First, can six mice against six show a difference at all?

# %%
import matplotlib.pyplot as plt

import sc_mixtest as smt

adata = smt.datasets.simulated_samples()
design = {"groupby": "condition", "replicate_key": "sample", "reference": "control"}
print(smt.tl.check_design(adata, **design)[["group1", "group2", "status", "pvalue_adj_min"]])

# %% [markdown]
# ## One joint map
#
# It takes equal cells from each mouse, and never sees their labels.

# %%
adata = smt.pp.balance(adata, "sample", n_cells=200)
smt.tl.embed(adata, "tsne")
smt.tl.cross_entropy(adata, "tsne")
enrichment = smt.pl.embedding(adata, "condition", color="enrichment")

# %% [markdown]
# ## Both tests
#
# Read L∞ against `linf_within`, its usual size between two mice of one condition.

# %%
smt.tl.cross_entropy_test(adata, **design)
smt.tl.overlap_test(adata, **design)
print(smt.get.comparisons(adata)[["group1", "linf_replicates", "linf_within", "pvalue_adj"]])
print(smt.get.comparisons(adata, "overlap_test")[["group1", "overlap", "pvalue_adj"]])
smt.pl.cross_entropy_cdf(adata)

# %% [markdown]
# ## Frequency, or phenotype?
#
# Every state's frequency changes with treatment, but only the monocytes lie somewhere else.

# %%
smt.tl.overlap_test(adata, **design, state_key="cell_type", key_added="by_state")
print(smt.get.comparisons(adata, "by_state")[["group1", "state", "frequency1", "frequency2", "overlap", "pvalue_adj"]])

# %% [markdown]
# ## A tree of the mice
#
# Here each mouse is a group, and only the distances matter.

# %%
smt.tl.cross_entropy_test(adata, "sample", replicate_key=None, key_added="by_mouse")
smt.pl.dendrogram(adata, key="by_mouse", color="condition")
print(smt.get.methods(adata, "cross_entropy_test"))
plt.show()
