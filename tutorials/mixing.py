# %% [markdown]
# # Are my batches mixed?
#
# Run this as a script, or cell by cell in an editor. The data are simulated: three batches, and seven states that are
# named for their right answers.

# %%
import matplotlib.pyplot as plt

import sc_mixtest as smt

adata = smt.datasets.simulated_batches()
smt.tl.within_state_mixing(adata, "batch", "cell_type", use_rep="X_pca")
print(smt.get.mixing(adata)[["state", "status", "mixing", "islands", "pvalue", "entropy_norm"]])

# %% [markdown]
# Both "mixed" states score 1, though their batch sizes give them very different entropies. "rare" scores lower, but it
# has 20 cells, and its open point says that chance could explain that.

# %%
mixing_table = smt.pl.mixing_table(adata)

# %% [markdown]
# ## Which batch is to blame?
#
# In "one batch apart", batch 3 keeps wholly to itself.

# %%
smt.pl.batch_composition(adata, "separation")

# %% [markdown]
# ## Does the answer depend on the neighbourhood's size?
#
# A slight shift fades in larger neighbourhoods, and a real separation does not.

# %%
smt.tl.mixing_sensitivity(adata, use_rep="X_pca")
smt.pl.mixing_sensitivity(adata)

# %% [markdown]
# ## Which integration is best?
#
# Noise mixes best of all, and so does an embedding that lays two states on each other. Purity exposes both.

# %%
smt.tl.compare_integrations(adata, ["X_pca", "X_corrected", "X_merged", "X_noise"])
integrations = smt.pl.integrations(adata)
print(smt.get.methods(adata, "integrations"))
plt.show()
