# %% [markdown]
# # Lab 05: Tiling, or where the cycles go
#
# The convolution from lab 01 takes 7,776 MACs. An 8 × 8 array can do 64 on each edge, so it should
# need 121.5 cycles. Yet three published counts for this very layer say 222, 161 and 151. None is a
# mistake. By the end of this lab you can account for every cycle of each.
#
# **You will be able to** cut a product into tiles, say where its cycles go, work out what shadow
# registers and batching save, and read someone else's cycle count with care.
#
# **Builds on** labs 02 and 04. **Takes** about 80 minutes.

# %%
import numpy as np

import salab
from salab.views import Choice, Slider, Toggle, explore
from salab.views import tiling as draw

# %% [markdown]
# ## 1. Cutting a product to fit
#
# This lab uses a weight-stationary array. It holds at most one weight in each PE, so a larger $B$
# is cut into tiles. For each tile, the array loads that block of $B$ and streams all $M$ rows of
# $A$ past it.
#
# Take a $B$ of 5 × 3 on a 2 × 2 array. Its 5 rows are cut as 2 + 2 + 1, and its 3 columns as 2 + 1,
# which makes 6 tiles. Only two of them fill the array. A tile that does not is **ragged**. Tiles
# run down the first columns of $B$, and then down the next.
#
# We will follow a tiny network with two matrix products. One is lab 01's convolution. The other is
# a **dense** layer, in which each of 10 outputs has its own weight for each of 288 inputs. One
# image makes just one row of its $A$.

# %%
conv = salab.Gemm(m=36, k=27, n=8)  # 36 output pixels, 3 x 3 x 3 taps, 8 filters
dense = salab.Gemm(m=1, k=288, n=10)  # one image

# %% [markdown]
# **Predict.** On a 32 × 8 array, the convolution is one tile. How many does it need on 8 × 8, and
# what shape is the last? Does each tile need all of $A$? Change the array, then step through the
# tiles.

# %%
sides = [2, 3, 4, 6, 8, 9, 12, 16, 27, 32]
explore(
    lambda rows, cols: draw.cut(salab.SystolicArray(rows, cols), conv),
    rows=Slider(sides, 32, "array rows"),
    cols=Slider(sides, 8, "array columns"),
)

# %% [markdown]
# **What happened.** There are 4 tiles, and the last is 3 × 8, so it uses 24 of the 64 PEs. A tile
# needs only those columns of $A$ that go with its rows of $B$. It yields partial sums, which the
# output buffer adds to the earlier tiles'. With fewer than 8 array columns, the filters are split
# too, and $A$ is streamed again for each group of them.
#
# ### Exercise 1: cut a product by hand
#
# Take $M = 50$, $K = 20$ and $N = 10$ on an 8 × 8 array. Give `(tiles, rows, columns)`: the number
# of tiles, and the shape of the last one.

# %%
tile_count = (3 * 2, 20 - 16, 10 - 8)  # SOLUTION

salab.check("tiling.tile_count", tile_count)

# %% [markdown]
# ## 2. Where the cycles go
#
# A **schedule** says when each tile starts. The simplest is **sequential**: a tile starts when the
# one before it has ended. For a tile of $k$ rows and $n$ columns, lab 04's count falls into three
# parts:
#
# $$\underbrace{k}_{\text{load}} + \underbrace{M}_{\text{stream}}
# + \underbrace{k + n - 2}_{\text{drain}}$$
#
# As in lab 02, the **drain** is the wait for the last results to leave. Here nothing is shifted out
# afterwards, but the last row of $A$ still has to get through. Skew holds the bottom row of PEs
# back by $k - 1$ edges, and its activation needs $n - 1$ more to cross the grid.
#
# A ragged tile pays only for its own $k$ and $n$. The picture labels each tile
# $M \times k \times n$.
#
# To say how well the hardware is used, divide the MACs that it did by those that it could have
# done. That is its **utilization**:
#
# $$\text{utilization} = \frac{\text{MACs}}{\text{PEs} \times \text{cycles}}.$$
#
# **Predict.** A 16 × 16 array has four times the PEs of an 8 × 8. How much faster will it run the
# convolution? Is there a size beyond which nothing more is gained?

# %%
explore(
    lambda rows, cols: draw.where_cycles_go(
        salab.SystolicArray(rows, cols, "ws", "sequential"), conv
    ),
    rows=Slider(sides, 8, "array rows"),
    cols=Slider(sides, 8, "array columns"),
)

# %% [markdown]
# **What happened.** On 8 × 8, three full tiles take 58 cycles each and the ragged one 48. That is
# the first published count, **222**. Only 121.5 cycles' worth is MACs. Loads take 27, drains take
# 51, and 22.5 are lost to the PEs that the ragged tile leaves empty.
#
# On 16 × 16 the layer takes 138 cycles. Four times the hardware is only 1.6 times as fast, and
# utilization falls from 55% to 22%. Columns past the eighth have no filter to hold. At 27 × 8 all
# of $B$ fits, and no array can do better than those 96 cycles with this dataflow.
#
# ### Exercise 2: add up the tiles
#
# Return the cycles of an `m` × `k` × `n` product on a sequential array of `rows` × `cols`. Here `k`
# and `n` are the sizes of the whole of $B$. A loop over the tiles is fine. For the convolution on
# 8 × 8, it should give 222.


# %%
def sequential_cycles(m, k, n, rows, cols):
    # BEGIN SOLUTION
    cycles = 0
    for left in range(0, n, cols):
        for top in range(0, k, rows):
            height, width = min(rows, k - top), min(cols, n - left)
            cycles += height + m + (height + width - 2)  # load, stream, skew and drain
    return cycles
    # END SOLUTION


salab.check("tiling.sequential_cycles", sequential_cycles)

# %% [markdown]
# ## 3. Shadow registers
#
# While one tile drains, the top left PE is already idle. It could start on the next tile, if only
# it had the weight. So give each PE a second weight register, the **shadow register**. The next
# tile's weights load into the shadows while the present tile streams. When the new tile's first
# activation reaches a PE, that PE swaps the new weight in. This schedule is **back-to-back**. It is
# what `SystolicArray` uses, with `ws`, unless you ask for another.
#
# **Predict.** Below, three tiles run on a 3 × 2 array, with $M = 4$. Each takes 10 cycles alone.
# How long will the three take with shadow registers? If $M$ is 1, can each tile still start to
# stream as soon as the one before has stopped? In the picture, a dashed box is a weight that waits
# in a shadow register.


# %%
def three_tiles(m, shadows):
    array = salab.SystolicArray(3, 2, "ws", "back-to-back" if shadows else "sequential")
    return draw.overlap(array.trace(np.ones((m, 9), int), np.ones((9, 2), int)), span=36)


explore(three_tiles, m=Slider(range(1, 7), 4, "M"), shadows=Toggle(False, "shadow registers"))

# %% [markdown]
# **What happened.** The run falls from 30 cycles to 18. On edge 7, PE(0, 0) has begun the second
# tile while the other PEs are still on the first. The change of tile sweeps across the grid as a
# diagonal wave, and no PE rests. Only the first load and the last drain still cost time.
#
# A tile waits for two things, which begin together: the stream before it ($M$ edges) and its own
# load (3 edges here). The longer one decides. At $M = 4$ the streams start on edges 3, 7 and 11. At
# $M = 1$ they start on edges 3, 6 and 9, with gaps between them.
#
# In general, say that tile $j$ has $k_j$ rows and $n_j$ columns, and starts to stream on edge
# $S_j$. Then
#
# $$S_0 = k_0, \qquad S_{j+1} = S_j + \max(M,\ k_{j+1}),$$
#
# and with its stream and drain it has ended after $S_j + M + k_j + n_j - 2$ edges.
#
# For the convolution, the streams start on edges 8, 44, 80 and 116. The last ends after
# $116 + 36 + 3 + 8 - 2$ edges, which is the second published count, **161**. One more register in
# each PE has raised utilization to 75%.

# %%
draw.where_cycles_go(salab.SystolicArray(8, 8, "ws", "back-to-back"), conv)

# %% [markdown]
# ### Exercise 3: account for the saving
#
# Shadow registers saved the convolution $222 - 161 = 61$ cycles. How many of those were load, and
# how many were drain? Give `(load, drain)`.

# %%
hidden_edges = (8 + 8 + 3, 3 * (8 + 8 - 2))  # SOLUTION

salab.check("tiling.hidden_edges", hidden_edges)

# %% [markdown]
# ### Exercise 4: overlap the tiles
#
# Return the cycles of the back-to-back schedule. Take the tiles in order: down the first columns of
# $B$, then down the next. The run is over when *every* tile has ended. Try $M = 1$, $K = 9$ and
# $N = 8$ on 8 × 8 by hand first. It takes 23 cycles.


# %%
def back_to_back_cycles(m, k, n, rows, cols):
    # BEGIN SOLUTION
    start, ends = 0, []
    for left in range(0, n, cols):
        for top in range(0, k, rows):
            height, width = min(rows, k - top), min(cols, n - left)
            start += max(m, height) if ends else height  # the first tile waits only for its load
            ends.append(start + m + height + width - 2)
    return max(ends)  # a small last tile can finish before the one ahead of it
    # END SOLUTION


salab.check("tiling.back_to_back_cycles", back_to_back_cycles)

# %% [markdown]
# ## 4. Break it: one edge early
#
# Is the wait for the load really needed? Here are two tiles on one column of two PEs. Every
# activation is 1, so the answer should be the sum of the four weights. We start the second tile
# one edge too soon.

# %%
a, b = np.array([[1, 1, 1, 1]]), np.array([[1], [2], [30], [40]])
broken = salab.SystolicArray(2, 1).trace(a, b, early=1, check=False)

print("right:", (a @ b).item(), " one edge early:", broken.output.item())
print(broken.fault)
# > right: 73  one edge early: 83
# > In PE(0, 0) on edge 3, A(0, 2) arrives before its partner, and meets B(3, 0).

# %% [markdown]
# The deepest weight loads first, so the 40 passes through the top PE's shadow register on its way
# down. The early activation makes that PE swap just then, before the 30 has arrived. The array adds
# $1 + 2 + 40 + 40$. The schedule has no slack at all.
#
# ## 5. When there is nothing to hide behind
#
# The dense layer has $M = 1$. Each tile takes 8 edges to load and streams for just one, so every
# weight is loaded for a single MAC. A language model is in the same position when it writes one
# word at a time for one user.
#
# The cure is a **batch**: collect several inputs, and make each a row of $A$. They share the
# weights, and so they share the loads.
#
# **Predict.** One input takes 585 cycles. How long will eight take? And sixteen?


# %%
def batched(batch, shadows):
    array = salab.SystolicArray(8, 8, "ws", "back-to-back" if shadows else "sequential")
    return draw.batching(array, dense, batch, batches)


batches = [1, 2, 4, 8, 16, 32, 64, 128, 256]
explore(batched, batch=Slider(batches, 1), shadows=Toggle(True, "shadow registers"))

# %% [markdown]
# **What happened.** Eight inputs take 592 cycles, only 7 more than one. The extra rows stream in
# edges that were spent waiting for loads, and utilization climbs from 7.7% to 61%. Past that point
# the gaps are full, so sixteen take 1,168. Without shadow registers, even a batch of 256 does not
# reach 61%.
#
# No batch gets past 62.5%. The 10 columns of $B$ are cut as 8 + 2, so half of the 72 tiles leave
# most of the array empty. Batching has a price, too: the first input must wait for the others to
# arrive.
#
# ## 6. Why the counts differ
#
# The third count comes from a quick formula, used by a tool called Torch_Sim_Frontend:
#
# $$\text{approximate} = \left\lceil \frac{M}{\text{rows}} \right\rceil
# \left\lceil \frac{N}{\text{cols}} \right\rceil K + \text{rows} + \text{cols}.$$
#
# Read it as hardware. It cuts $M$ and $N$ and streams $K$, so it describes an *output*-stationary
# array. The first two factors count its tiles, and each takes $K$ edges. The rows + cols for skew
# and drain are paid only once, so its tiles overlap. For the convolution it gives
# $5 \cdot 1 \cdot 27 + 16$, which is **151**.
#
# **Predict.** For the dense layer, the formula gives 592, and our back-to-back array takes 585.
# Will it stay that close for the convolution, on a 64 × 64 array?

# %%
explore(
    draw.counts,
    gemm=Choice({"convolution": conv, "dense": dense}, conv, "layer"),
    size=Slider([4, 8, 16, 32, 64], 8, "array size"),
)

# %% [markdown]
# **What happened.** It does not: the formula gives 155, and our array takes 96. The formula
# describes another machine, and 592 and 585 are close for unrelated reasons.
#
# On the dense layer, the `ws` array spends its time loading 72 tiles of 8 rows. An `os` array loads
# nothing: it streams 288 terms twice, through one row of PEs, and takes 586 cycles even in
# sequence. Both come to 576 and a little more. Take away the shadow registers, and `ws` needs
# 1,440.
#
# The chart adds a fourth count. SCALE-Sim, a widely used simulator, runs tiles in sequence, charges
# a ragged tile as a full one, and prints the number of the last cycle. For the convolution that is
# $4 \cdot 58 - 1 = 231$.
#
# So before you compare two cycle counts, ask of each: which dataflow? Do tiles overlap? What does a
# ragged tile pay? When does the clock stop?
#
# ### Exercise 5: shape the array for a network (scored)
#
# `layers` is a list of `(m, k, n)`, which run one after another on one back-to-back `ws` array.
# Return the `(rows, cols)`, with at most `pes` PEs, that gives the fewest cycles in all. You may
# call your own `back_to_back_cycles`. You are scored against the best possible shape.


# %%
def best_shape(layers, pes):
    # BEGIN SOLUTION
    def total(shape):
        return sum(back_to_back_cycles(m, k, n, *shape) for m, k, n in layers)

    shapes = [(rows, cols) for rows in range(1, pes + 1) for cols in range(1, pes // rows + 1)]
    return min(shapes, key=total)
    # END SOLUTION


salab.check("tiling.best_shape", best_shape)

# %% [markdown]
# ## What to remember
#
# - Cycles go to MACs, to the PEs that ragged tiles leave empty, to loads and to drains.
# - A larger array helps only while the layer can fill it.
# - Shadow registers hide loads and drains behind streaming, if $M$ is at least a tile's height.
# - At $M = 1$ the array mostly waits for weights. A batch fills that wait almost for free.
# - A cycle count means little without its dataflow and its schedule.
#
# Next, [lab 06](06_graph_to_silicon.ipynb) takes a whole model from its file to the array.

# %%
salab.score("tiling")

# %% [markdown]
# ## Sources
#
# - [Systolic Arrays Explained](https://systolic-arrays-explained.vercel.app) publishes the worked
#   model: 222, 161 and 151 cycles for the convolution, and 585, 586 and 592 for the dense layer.
#   The other clocked counts, and the back-to-back `os` schedule, are salab's own model.
# - [SCALE-Sim](https://github.com/scalesim-project/SCALE-Sim), version 3, with no memory stalls.
# - N. Jouppi and others, ["In-Datacenter Performance Analysis of a Tensor Processing
#   Unit"](https://arxiv.org/abs/1704.04760), ISCA 2017: a real array that holds a second tile of
#   weights to hide its loads.
