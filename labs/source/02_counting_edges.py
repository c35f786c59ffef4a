# %% [markdown]
# # Lab 02: Counting edges
#
# In lab 00, nine PEs took 7 edges over a product that one PE would do in 27. Why 7? An array does
# the same thing on every edge, whatever the numbers, so its timing can be worked out exactly, on
# paper. By the end of this lab the formula should look obvious.
#
# **You will be able to** say which PE multiplies which pair on which edge, count the edges of any
# product that fits the grid, and write the grid's clock edge in a few lines of numpy.
#
# **Builds on** labs 00 and 01. **Takes** about 60 minutes.

# %%
import numpy as np

import salab
from salab.views import Slider, Toggle, explore
from salab.views.array import film
from salab.views.edges import who_works_when

# %% [markdown]
# ## 1. One PE and a clock
#
# A **register** is a small store that holds one number. A **signal** is a wire that is either low
# (0) or high (1). A **clock** is a signal that ticks steadily, and each tick is an **edge**. On an
# edge, every register in the machine takes its new value *at the same instant*, worked out from
# what the registers held before. Between edges, what they hold does not change. The time from one
# edge to the next is a **cycle**, so a run of 7 edges takes 7 cycles.
#
# A PE has three registers. Two hold its **operands**, the numbers that it multiplies. The third,
# the **accumulator**, holds its sum. On each edge it does three things together:
#
# 1. It takes $a$ from its left and $b$ from above.
# 2. It multiplies this new pair, and adds the product to its sum.
# 3. It keeps $a$ and $b$, so that its neighbours can take them on the *next* edge.
#
# Feed one PE the row $(1, 2, 3)$ and the column $(4, 5, 6)$, starting from a sum of zero. We number
# edges from 0.
#
# | Edge | $a$ | $b$ | Sum afterwards |
# |:-:|:-:|:-:|:-:|
# | 0 | 1 | 4 | 4 |
# | 1 | 2 | 5 | 14 |
# | 2 | 3 | 6 | 32 |
#
# A sum of $K$ **terms** takes $K$ edges, and the last of them is number $K - 1$. Keep those two
# apart. Mixing them up is the commonest mistake in this subject.
#
# ## 2. A grid, and the skew
#
# Now take an $N \times N$ grid, and a product that just fills it: $A$ is $N \times K$ and $B$ is
# $K \times N$, so lab 01's $M$ equals $N$ here. PE$(i, j)$, in row $i$ and column $j$, keeps one
# element of the result:
#
# $$C(i, j) = \sum_{k=0}^{K-1} A(i, k)\, B(k, j)$$
#
# The outputs stay put while the operands flow past, so this is called **output-stationary**, or
# `"os"`. Row $i$ of $A$ enters from the left and column $j$ of $B$ from the top.
#
# There is a catch. Take PE(1, 0). It is on the left border, so $A(1, 0)$ can reach it at once. But
# its partner $B(0, 0)$ must pass through PE(0, 0) first, and arrives one edge later. The cure is
# to hold row 1 back by one edge. In general, row $i$ waits $i$ edges and column $j$ waits $j$. This
# staircase of delays is the **skew**.
#
# **Predict.** On a 2 × 2 grid with $K = 2$, on which edge does PE(1, 1) do its first MAC? And its
# last? In the picture, `A10` means $A(1, 0)$. Step through the edges, then try a larger grid.


# %%
def square_trace(n, k, **options):
    rng = np.random.default_rng(2)
    a, b = rng.integers(1, 6, (n, k)), rng.integers(1, 6, (k, n))
    return salab.SystolicArray(n, n, "os", "sequential").trace(a, b, **options)


explore(
    lambda n, k, names: film(square_trace(n, k), names, poster=0),
    n=Slider(range(1, 6), 2, "N"),
    k=Slider(range(1, 7), 2, "K"),
    names=Toggle(True, "names, not values"),
)

# %% [markdown]
# **What happened.** PE(1, 1) works on edges 2 and 3. The work spreads from the top left corner as a
# diagonal wave, and in every busy PE the two operands have the same $k$. In PE(1, 1), `A10` meets
# `B01`, and then `A11` meets `B11`.
#
# To see why, follow each operand. $A(i, k)$ waits $k$ edges for the values ahead of it in its row,
# and $i$ more for the skew. Then it makes one **hop**, a move to the next PE, on each edge.
#
# | Operand | Enters on edge | Hops to PE$(i, j)$ | Arrives on edge |
# |:-:|:-:|:-:|:-:|
# | $A(i, k)$ | $k + i$ | $j$ | $k + i + j$ |
# | $B(k, j)$ | $k + j$ | $i$ | $k + i + j$ |
#
# This is the **meeting rule**: term $k$ meets in PE$(i, j)$ on edge $k + i + j$. No PE is told what
# to do or when. The right pairs meet because of when they set out.
#
# ### Exercise 1: when one PE works
#
# On a 3 × 3 grid with $K = 4$, list the edges on which PE(2, 1) does a MAC. Use the rule, then
# confirm it in the explorer.

# %%
busy_edges = [k + 2 + 1 for k in range(4)]  # SOLUTION

salab.check("edges.busy_edges", busy_edges)

# %% [markdown]
# ### Exercise 2: build the skew
#
# Return what the left border is fed: a matrix whose entry $(i, t)$ is the value that enters row $i$
# on edge $t$, or 0 if none does. End with the edge on which the last value enters. For example,
#
# $$\begin{bmatrix} 1 & 2 & 3 \\ 4 & 5 & 6 \end{bmatrix} \quad\text{gives}\quad
# \begin{bmatrix} 1 & 2 & 3 & 0 \\ 0 & 4 & 5 & 6 \end{bmatrix}.$$


# %%
def skewed(a):
    # BEGIN SOLUTION
    rows, k = a.shape
    feed = np.zeros((rows, k + rows - 1), int)
    for i in range(rows):
        feed[i, i : i + k] = a[i]  # row i waits i edges
    return feed
    # END SOLUTION


salab.check("edges.skewed", skewed)

# %% [markdown]
# ## 3. Counting
#
# The next picture shows a whole run at once, with a row for each PE and a column for each edge. The
# **compute edges** are all those from edge 0 to the last MAC.
#
# **Predict.** The picture opens on the 2 × 2 grid above. With $N = 3$ and $K = 5$, how many compute
# edges are there? How many does one more term add? How many does a grid one size larger add?

# %%
explore(
    lambda n, k: who_works_when(square_trace(n, k)),
    n=Slider(range(1, 5), 2, "N"),
    k=Slider(range(1, 17), 2, "K"),
)

# %% [markdown]
# **What happened.** There are 9 compute edges, for 45 MACs. A term adds one edge, and a larger grid
# adds two. Every PE works for exactly $K$ edges, but the far corner starts late. Put the last term
# and the last PE into the meeting rule:
#
# $$\text{edge of the last MAC} = (K - 1) + (N - 1) + (N - 1) = K + 2N - 3$$
#
# Edge 0 counts too, so
#
# $$\boxed{\text{compute edges} = K + 2N - 2}$$
#
# Read it as $K$ edges of work, $N - 1$ of skew before the last row starts, and $N - 1$ more for
# that row's last operand to cross the grid.
#
# The count stops at the last MAC, when the sums are still inside the PEs. Shifting them out of the
# bottom, the **drain**, takes $N$ more edges. Sources often seem to disagree about an array's
# timing only because they stop the clock at different moments.

# %%
trace = square_trace(n=3, k=5)
print("last MAC on edge", trace.last_mac_edge)
print("compute edges   ", trace.compute_edges)
print("with the drain  ", len(trace))
# > last MAC on edge 8
# > compute edges    9
# > with the drain   12

# %% [markdown]
# Look back at the picture's empty boxes, which are idle PEs. The share of boxes that hold a MAC is
# $K / (K + 2N - 2)$. On a 128 × 128 grid, a sum of 128 terms keeps the PEs busy only 34% of the
# time. Large arrays need long sums, or a way to overlap one product with the next, which is the
# subject of lab 05.
#
# ### Exercise 3: any grid
#
# Grids need not be square. Return the compute edges of a grid with `rows` × `cols` PEs, all in use,
# on sums of `k` terms.


# %%
def compute_edges(rows, cols, k):
    # BEGIN SOLUTION
    last_mac = (k - 1) + (rows - 1) + (cols - 1)  # the meeting rule, at the far corner
    return last_mac + 1
    # END SOLUTION


salab.check("edges.compute_edges", compute_edges)

# %% [markdown]
# ## 4. Pauses
#
# Memory is sometimes late with an operand. One row cannot wait alone, because it would fall out of
# step with the columns. So a single signal, `advance`, goes to every PE. While it is low the clock
# still ticks, but every register keeps its value. Such an edge is a **pause**.
#
# **Predict.** Does a pause at the start cost more than one near the end? Can a pause leave the last
# MAC where it was?

# %%
explore(
    lambda first, length: who_works_when(square_trace(3, 5, pauses=range(first, first + length))),
    first=Slider(range(11), 2, "pause from edge"),
    length=Slider(range(5), 2, "for this many edges"),
)

# %% [markdown]
# **What happened.** A pause cuts the picture and slides the rest to the right, unchanged. Wherever
# it falls, it costs one edge, so $P$ pauses give $K + 2N - 2 + P$. The one exception is a pause
# after the last MAC, which delays only the drain.
#
# ### Exercise 4: pauses
#
# `pauses` lists, in order, the numbers of the edges on which nothing moves. They are real edge
# numbers, as along the top of the picture. Return the number of the edge on which an `n` × `n` grid
# does its last MAC. Some pauses may come after it.


# %%
def last_mac_edge(n, k, pauses):
    # BEGIN SOLUTION
    last = k + 2 * n - 3
    for pause in pauses:
        if pause <= last:  # `last` already includes the earlier pauses
            last += 1
    return last
    # END SOLUTION


salab.check("edges.last_mac_edge", last_mac_edge)

# %% [markdown]
# ## 5. Break it: no skew
#
# The skew wastes edges, so let us leave it out, and feed every row and column from edge 0.

# %%
a = np.array([[1, 2, 3], [4, 5, 6]])
b = np.array([[1, 4], [2, 5], [3, 6]])
array = salab.SystolicArray(2, 2, "os", "sequential")
broken = array.trace(a, b, skew=False, check=False)

print("right:  ", (a @ b).tolist())
print("no skew:", broken.output.tolist())
# > right:   [[14, 32], [32, 77]]
# > no skew: [[14, 17], [17, 77]]

# %% [markdown]
# The diagonal is still right, since PE$(i, i)$ is equally far from both borders. But PE(0, 1) gets
# $B(0, 1)$ on edge 0, before anything has come from the left. From then on it is one term out of
# step. It adds $1 \cdot 5 + 2 \cdot 6 = 17$, where it should add
# $1 \cdot 4 + 2 \cdot 5 + 3 \cdot 6 = 32$.
#
# The PE cannot see this from the numbers. So in salab each operand travels with a **valid** bit,
# which says that the register holds something, and a **tag**, which carries its $k$. If two valid
# operands have different tags, the run stops. We turned that off with `check=False`. Here is what
# it would have said.

# %%
print(broken.fault)

# %% [markdown]
# ### Exercise 5: write the clock edge
#
# You now know enough to build the array. `a`, `b` and `sums` are matrices with one entry for each
# PE: its three registers before the edge. `left` has the value that enters each row, and `top` the
# value that enters each column. Return the new `(a, b, sums)`.
#
# Follow the three steps of section 1: first move the operands one PE along, then multiply the pairs
# that have arrived. Each PE must take what its neighbour held *before* the edge, so build new
# matrices and leave the old ones as they are.


# %%
def one_edge(a, b, sums, left, top):
    # BEGIN SOLUTION
    new_a, new_b = np.empty_like(a), np.empty_like(b)
    new_a[:, 0], new_a[:, 1:] = left, a[:, :-1]  # one hop to the right
    new_b[0], new_b[1:] = top, b[:-1]  # one hop down
    return new_a, new_b, sums + new_a * new_b
    # END SOLUTION


salab.check("edges.one_edge", one_edge)

# %% [markdown]
# Call `one_edge` $K + 2N - 2$ times, feeding it from `skewed(A)` and `skewed(B.T)` and then with
# zeros, and `sums` becomes $A \times B$. That is a complete systolic array.
#
# ## What to remember
#
# - All registers change together, and a value moves one PE on each edge.
# - The skew makes term $k$ meet in PE$(i, j)$ on edge $k + i + j$.
# - The last MAC is on edge $K + 2N - 3$, so there are $K + 2N - 2$ compute edges.
# - Each pause adds one edge, and the drain adds $N$.
#
# Next, [lab 03](03_registers_and_widths.ipynb) checks this timing against a real hardware
# description.

# %%
salab.score("edges")

# %% [markdown]
# ## Sources
#
# - The count $K + 2N - 2$, and the way that edges are numbered, are published in
#   [Systolic Arrays Explained](https://systolic-arrays-explained.vercel.app). They assume that a PE
#   multiplies and adds within one cycle. The drain is salab's own model.
# - H. T. Kung, "Why Systolic Architectures?", *Computer* 15(1), 1982.
