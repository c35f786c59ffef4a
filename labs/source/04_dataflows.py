# %% [markdown]
# # Lab 04: Dataflows, or what should stay put?
#
# In lab 02 each PE kept a sum, while activations and weights flowed past. That was a choice. A PE
# could keep a weight instead, or an activation. The choice is called the **dataflow**. It changes
# neither the answer nor the number of MACs, yet it can change the time severalfold.
#
# **You will be able to** trace a weight-stationary array by hand, count the cycles and the memory
# traffic of all three dataflows, and pick one for a layer from its shape.
#
# **Builds on** labs 01 and 02. **Takes** about 75 minutes.

# %%
import numpy as np

import salab
from salab.views import Slider, Toggle, explore
from salab.views.array import film
from salab.views.dataflows import costs, race

# %% [markdown]
# ## 1. Three loops, two axes
#
# As in lab 01, $A$ is $M \times K$ and $B$ is $K \times N$, so $N$ no longer means the size of the
# grid. Their product is three loops around one MAC:
#
# $$C(m, n) \mathrel{+}= A(m, k) \times B(k, n) \qquad \text{for every } m,\ k \text{ and } n.$$
#
# A grid has only two axes. So two of the loops are laid out in space, with a row or a column of PEs
# for each value of the index. The third runs in time, one value on each edge. In lab 02, $m$ and
# $n$ were the PE's row $i$ and column $j$, and $k$ ran in time.
#
# Now notice that each matrix lacks one index. $C(m, n)$ has no $k$. If $k$ runs in time, a PE needs
# the same element of $C$ on every edge, so that element may as well stay in the PE. The same goes
# for the other two: **the matrix that lacks the time index stays put**.
#
# | Dataflow | Stays put | Grid rows | Grid columns | Time |
# |:--|:-:|:-:|:-:|:-:|
# | **output-stationary**, `"os"` | sums, $C$ | $m$ | $n$ | $k$ |
# | **weight-stationary**, `"ws"` | weights, $B$ | $k$ | $n$ | $m$ |
# | **input-stationary**, `"is"` | activations, $A$ | $k$ | $m$ | $n$ |
#
# ## 2. Keep the weights
#
# In a weight-stationary array, PE$(k, n)$ holds $B(k, n)$. Activations still move to the right. But
# a PE no longer keeps its sum. It takes the sum from the PE above, adds its own product, and
# passes the result down. An unfinished sum like this is a **partial sum**.
#
# Take one column of two PEs, with the weights 5 on top and 7 below. The rows of $A$ are $(1, 2)$
# and $(3, 4)$. First the weights must get in. They shift down from the top, one PE on each edge,
# and this is the **load**.
#
# | Edge | Top PE | Bottom PE | Leaves |
# |:-:|:--|:--|:-:|
# | 0 | takes 7 | | |
# | 1 | takes 5 | takes 7 | |
# | 2 | $0 + 1 \cdot 5 = 5$ | | |
# | 3 | $0 + 3 \cdot 5 = 15$ | $5 + 2 \cdot 7 = 19$ | 19 |
# | 4 | | $15 + 4 \cdot 7 = 43$ | 43 |
#
# The bottom PE gets its activations one edge late, just as the partial sum arrives. That is the
# skew again, for a new reason.
#
# **Predict.** The array below holds a 3 × 2 matrix $B$. Each *row* of PEs gets a **stream** of
# activations, one on each edge. Is that stream a row of $A$ or a column? How many edges does one
# more row of $A$ add to the run? Tick "names, not values" to check, and drag the edge back to 0 to
# see the load.


# %%
def operands(m, k, n):
    a, b = np.random.default_rng(7).integers(1, 10, (2, 6, 6))
    return a[:m, :k], b[:k, :n]


def keep_the_weights(m, names):
    array = salab.SystolicArray(3, 2, "ws", "sequential")
    return film(array.trace(*operands(m, 3, 2)), names, poster=5)


explore(keep_the_weights, m=Slider(range(1, 7), 4, "M"), names=Toggle(False, "names, not values"))

# %% [markdown]
# **What happened.** Row $k$ of the grid gets *column* $k$ of $A$, since those are the activations
# that its weights multiply. Finished sums drop out of the bottom while the run goes on, so they
# need not be shifted out afterwards. One more row of $A$ adds one edge, and needs no more PEs.
#
# The load takes $K$ edges in the first column. Each later column loads one edge behind, which is
# just in time for its first activation. Now follow $A(m, k)$ to its weight, $B(k, n)$.
#
# | It waits for | Edges |
# |:--|:-:|
# | the load | $K$ |
# | the activations ahead of it in its stream | $m$ |
# | the skew of row $k$ | $k$ |
# | its hops to column $n$ | $n$ |
#
# So they meet on edge $K + m + k + n$. Put in the last $m$, $k$ and $n$, and add one for edge 0:
#
# $$\text{cycles}_{\text{ws}} = \underbrace{K}_{\text{load}} + (M + K + N - 2).$$
#
# ### Exercise 1: where and when
#
# A weight-stationary run has $M = 4$, $K = 3$ and $N = 2$. In which PE, and on which edge, is
# $A(1, 2)$ multiplied by $B(2, 1)$? Give `(row, column, edge)`, then find it in the explorer.

# %%
meeting = (2, 1, 3 + 1 + 2 + 1)  # SOLUTION

salab.check("dataflows.meeting", meeting)

# %% [markdown]
# ### Exercise 2: write the edge
#
# The weights are already loaded. `weights`, `a` and `sums` have one entry for each PE: its
# registers before the edge. `left` has the activation that enters each row. On the edge, a PE takes
# the activation from its left, multiplies it by its weight, and adds the sum that the PE above
# held *before* the edge. The top row adds 0. Return the new `(a, sums)`.


# %%
def ws_edge(weights, a, sums, left):
    # BEGIN SOLUTION
    new_a, from_above = np.empty_like(a), np.zeros_like(sums)
    new_a[:, 0], new_a[:, 1:] = left, a[:, :-1]  # one hop to the right
    from_above[1:] = sums[:-1]  # one hop down
    return new_a, from_above + new_a * weights
    # END SOLUTION


salab.check("dataflows.ws_edge", ws_edge)

# %% [markdown]
# ## 3. Break it: load the top row first
#
# In the table above, the 7 went in before the 5. It seems more natural to feed the rows of $B$ in
# order, row 0 first. Let us shift them in that way, and run the array on what it then holds.

# %%
a, b = np.array([[1, 2], [3, 4]]), np.array([[5], [7]])

held = np.zeros_like(b)
for row in b:  # each new row pushes the earlier ones down
    held = np.vstack([row, held[:-1]])

array = salab.SystolicArray(2, 1, "ws")
print("right:      ", array.matmul(a, b).output.ravel())
print("row 0 first:", array.matmul(a, held).output.ravel())
# > right:       [19 43]
# > row 0 first: [17 41]

# %% [markdown]
# Whatever goes in first ends up deepest, so the grid holds $B$ upside down. The first output is now
# $1 \cdot 7 + 2 \cdot 5 = 17$. The timing is perfect and the numbers look plausible, which makes
# this a hard bug to notice. A load must send the deepest row first.
#
# ## 4. Three arrays on one clock
#
# The third dataflow needs no new hardware, because $A$ and $B$ can swap roles. Transposing both
# sides of $C = A B$ gives $C^T = B^T A^T$. So we can give a weight-stationary array $A^T$ to hold,
# and stream the columns of $B$ through it. That is input-stationary.
#
# What if the matrix that should stay put is larger than the grid? We cut it into grid-sized
# **tiles** and run them one after another, each with its own load (`ws` and `is`) or drain (`os`).
# The size that runs in time is never cut. If $K$ is cut, each tile gives only partial sums, which
# are added up outside the grid.
#
# **Predict.** Three 3 × 3 arrays start the same product on the same edge. With $M = 6$, $K = 3$ and
# $N = 3$, which finishes first? Which will win if $K$ is the 6 instead? Drag the edge back to 0,
# and press ▶.

# %%
explore(
    lambda m, k, n, names: race(*operands(m, k, n), size=3, names=names),
    m=Slider(range(1, 7), 6, "M"),
    k=Slider(range(1, 7), 3, "K"),
    n=Slider(range(1, 7), 3, "N"),
    names=Toggle(True, "names, not values"),
)

# %% [markdown]
# **What happened.** `ws` finishes in 13 cycles, and the other two take 20. All three do 54 MACs.
# Look at the bars under each array. `ws` has one long hump, because $B$ fits the grid and all six
# rows of $A$ stream through without a break. The others need two tiles, so they fill up and empty
# twice.
#
# Make $K$ the long size and `os` wins by the same margin. Make it $N$, and `is` does. A longer
# stream costs one edge for each step, but another tile costs a whole new start. So, as a first
# rule, **put the longest size in time**.
#
# ### Exercise 3: the cycles of one tile
#
# Return the cycles of a product that fits the grid, for `dataflow` equal to `"ws"`, `"os"` or
# `"is"`. Count the load or the drain. A drain takes one edge for each row of PEs in use. The
# explorer can test your formulas when no size is above 3.


# %%
def one_tile(dataflow, m, k, n):
    # BEGIN SOLUTION
    rows_in_use = m if dataflow == "os" else k  # to drain, or to load
    return rows_in_use + (m + k + n - 2)
    # END SOLUTION


salab.check("dataflows.one_tile", one_tile)

# %% [markdown]
# ## 5. Traffic
#
# Time is only half of the cost. Operands wait in **buffers**, which are memories beside the grid,
# and results go to another. Reaching a buffer takes several times the energy of a MAC. So we count
# the **traffic**: the values that are read from a buffer or written to one.
#
# Run the race to its end and read the counters. `ws` reads the 9 weights once. `os` reads 18,
# because its second tile needs all of $B$ again. In general:
#
# - The matrix that stays put crosses the border of the grid once.
# - Each of the others crosses once for every tile along the index that it lacks.
#
# In `ws`, the grid's rows cut $K$ into $p_K = \lceil K / \text{rows} \rceil$ pieces, and the
# columns cut $N$ into $p_N = \lceil N / \text{cols} \rceil$. The brackets mean "round up".
#
# | Traffic in `ws` | Values | Why |
# |:--|:-:|:--|
# | $A$ read | $M K \, p_N$ | once for each piece of $N$ |
# | $B$ read | $KN$ | it stays put |
# | $C$ written | $M N \, p_K$ | a partial sum from each piece of $K$ |
# | $C$ read back | $M N \, (p_K - 1)$ | all but the first are added to what is there |
#
# **Predict.** The grid is now 16 × 16, and the product starts with $M = 1024$ and $K = N = 16$.
# Raise $K$ to 64. $M$ is still by far the longest size, so `ws` should stay the fastest. Will it
# still move the fewest values?

# %%
sizes = [1, 4, 16, 32, 64, 256, 1024]
explore(
    lambda m, k, n: costs(salab.Gemm(m, k, n), rows=16, cols=16),
    m=Slider(sizes, 1024, "M"),
    k=Slider(sizes, 16, "K"),
    n=Slider(sizes, 16, "N"),
)

# %% [markdown]
# **What happened.** At the start, `ws` is 3.7 times as fast as the others and also moves the least.
# At $K = 64$ it is still the fastest, but it moves 181,248 values where `os` moves 147,456. Cutting
# $K$ is expensive: each partial sum goes out, and comes back to be added to. `os` never cuts $K$,
# so it writes each output once. The fastest dataflow need not be the most frugal.
#
# Now try $M = 1$ with $K = N = 256$, which is one input vector times a matrix of weights. `ws`
# takes nearly three times as long as `os`, but the traffic hardly differs. Each weight is needed
# for just one MAC, so every dataflow must fetch 65,536 of them for 65,536 MACs. Keeping a value
# pays only if it is used again.
#
# ### Exercise 4: count the traffic
#
# Return `(A read, B read, C written, C read back)` for any of the three dataflows, on a grid of
# `rows` × `cols`. The table in section 1 says which size the grid's rows cut, and which its columns
# cut. The size that runs in time is one piece. In Python, `-(-k // rows)` divides and rounds up.


# %%
def traffic(dataflow, m, k, n, rows, cols):
    # BEGIN SOLUTION
    # The pieces that each size is cut into. The one that runs in time stays whole.
    m_pieces = {"ws": 1, "os": -(-m // rows), "is": -(-m // cols)}[dataflow]
    k_pieces = 1 if dataflow == "os" else -(-k // rows)
    n_pieces = 1 if dataflow == "is" else -(-n // cols)
    return m * k * n_pieces, k * n * m_pieces, m * n * k_pieces, m * n * (k_pieces - 1)
    # END SOLUTION


salab.check("dataflows.traffic", traffic)

# %% [markdown]
# ### Exercise 5: design for the least traffic (scored)
#
# You may build any grid of at most `pes` PEs, and it need not be square. Return the
# `(dataflow, rows, cols)` whose four traffic counts have the smallest total for this product. You
# may call your own `traffic`. You are scored against the best possible design.


# %%
def least_traffic(m, k, n, pes):
    # BEGIN SOLUTION
    designs = [
        (dataflow, rows, pes // rows)  # a wider grid never adds traffic
        for dataflow in ("ws", "os", "is")
        for rows in range(1, pes + 1)
    ]
    return min(designs, key=lambda design: sum(traffic(design[0], m, k, n, *design[1:])))
    # END SOLUTION


salab.check("dataflows.least_traffic", least_traffic)

# %% [markdown]
# A real chip is built once and must run every layer, so its designers choose for the layers that
# they expect. Convolutions have a row of $A$ for every output pixel, which makes $M$ long. Google's
# first Tensor Processing Unit (TPU) was a 256 × 256 weight-stationary array.
#
# ## What to remember
#
# - A dataflow lays two of $m$, $k$ and $n$ on the grid and runs the third in time. The matrix that
#   lacks the time index stays put.
# - One tile takes $M + K + N - 2$ edges, plus a load (`ws` and `is`) or a drain (`os`).
# - Putting the longest size in time usually gives the fewest cycles.
# - What stays put is moved once. The rest is moved again for each tile, and a cut in $K$ costs
#   both a write and a read.
#
# Here every tile waited for the one before it to finish. [Lab 05](05_tiling.ipynb) wins that time
# back.

# %%
salab.score("dataflows")

# %% [markdown]
# ## Sources
#
# - Y.-H. Chen, J. Emer and V. Sze, "Eyeriss: A Spatial Architecture for Energy-Efficient Dataflow
#   for Convolutional Neural Networks", ISCA 2016: dataflows sorted by what stays put, and the
#   energy of moving data.
# - N. Jouppi and others, ["In-Datacenter Performance Analysis of a Tensor Processing
#   Unit"](https://arxiv.org/abs/1704.04760), ISCA 2017.
# - The edge numbering follows [Systolic Arrays
#   Explained](https://systolic-arrays-explained.vercel.app). The cycle and traffic counts in this
#   lab are those of salab's own array, not of any real chip.
