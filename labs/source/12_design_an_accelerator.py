# %% [markdown]
# # Lab 12: Design an accelerator
#
# Until now you have been handed a machine and asked what it does. This time you get a model and a
# piece of silicon, and the machine is yours to choose. Your design is scored against the best one
# there is, found by trying them all.
#
# **You will be able to** divide a budget between PEs and buffer, rule out designs that others beat,
# defend a design with numbers, and compare two kinds of machine fairly.
#
# **Builds on** labs 04, 05, 08 and 11. **Takes** about 90 minutes.

# %%
import math

import salab
from salab.course import budget
from salab.views import Choice, Slider, explore, frontier
from salab.views import design as draw
from salab.views.memory import MODELS, network

# %% [markdown]
# ## 1. The budget
#
# A chip's price follows its **area**, and PEs and buffer both take some. We measure area in
# bytes of buffer. These are the rules. The prices were made up for this lab.
#
# | | Rule |
# |:--|:--|
# | The chip | has room for 512 KiB of buffer, if it holds nothing else (1 KiB is 1,024 bytes). |
# | A PE | takes the room of 256 bytes, so four PEs cost 1 KiB. |
# | The array | has 8, 16, 24, ... or 128 rows, and likewise columns. Any dataflow is allowed. |
# | The buffer | gets all the room that is left, which must be at least 16 KiB. |
# | The rest | is fixed: bandwidth 16, one-byte values, batch 1 and 128 vector lanes. |
#
# So a **design** is three choices: rows, columns and dataflow. A 32 × 32 array has 1,024 PEs,
# which take 256 KiB and leave 256 KiB of buffer.
#
# ### Exercise 1: what is left
#
# How many KiB of buffer does a 24 × 40 array leave?

# %%
leftover = 512 - 24 * 40 // 4  # SOLUTION

salab.check("design.leftover", leftover)

# %% [markdown]
# ## 2. The Pareto front
#
# Before we spend the budget, look at what PEs buy. Here are four designs that a colleague might
# offer you.
#
# | Design | P | Q | R | S |
# |:--|--:|--:|--:|--:|
# | PEs | 64 | 256 | 256 | 1,024 |
# | Cycles | 900 | 300 | 450 | 320 |
#
# One design **beats** another if it is no worse on both counts, and better on at least one. Q beats
# R, and it beats S too. Nothing beats P or Q: one is smaller and the other faster. The designs that
# nothing beats are the **Pareto front**. However many PEs you can afford, the fastest choice is on
# it.
#
# A **sweep** finds the front by costing every combination of some settings. The one below tries 25
# shapes of array in three dataflows. It ignores the budget for now: every design gets 256 KiB of
# buffer. Labels give rows × columns.
#
# **Predict.** With 256 bytes a cycle from DRAM, more PEs keep cutting the cycles, all the way to
# 128 × 128. Will they still with 16 bytes a cycle?


# %%
def trade(model, bandwidth):
    sides = [8, 16, 32, 64, 128]
    designs = salab.sweep(
        network(model),
        array=[(rows, cols) for rows in sides for cols in sides],
        dataflow=["ws", "os", "is"],
        buffer=256 * 1024,
        bandwidth=bandwidth,
        vector_lanes=128,
    )
    return frontier(designs, size=(820, 330))


explore(
    trade,
    model=Choice(MODELS, "resnet18.onnx"),
    bandwidth=Slider([4, 16, 64, 256], 256, "bytes a cycle"),
)

# %% [markdown]
# **What happened.** At 16 bytes a cycle, each doubling of the PEs nearly halves ResNet-18's cycles
# at first. Then the front flattens, because the link to DRAM has become the limit. The bend is
# called the **knee**, and PEs beyond it are mostly wasted. More bandwidth moves the knee to the
# right.
#
# Few of the winners are square. Look, too, at how tall each column of points is. With 1,024 PEs,
# the worst design for MobileNetV2 takes 5 times as long as the best, on the same silicon. Shape
# and dataflow matter as much as size.
#
# ### Exercise 2: find the front
#
# `points` is a list of different `(pes, cycles)` pairs. Return those that nothing beats, sorted by
# their PEs.


# %%
def front(points):
    # BEGIN SOLUTION
    kept = []
    for pes, cycles in sorted(points):  # everything that could beat a point comes before it
        if not kept or cycles < kept[-1][1]:
            kept.append((pes, cycles))
    return kept
    # END SOLUTION


salab.check("design.front", front)

# %% [markdown]
# ### Exercise 3: search for a shape (scored)
#
# Now write a search of your own. Leave memory out, and use lab 05's rule that a weight-stationary
# tile starts every $\max(M, \text{rows})$ cycles. A layer then takes about
#
# $$\left\lceil \frac{K}{\text{rows}} \right\rceil \left\lceil \frac{N}{\text{cols}} \right\rceil
# \max(M, \text{rows})$$
#
# cycles. `layers` is a list of `(m, k, n)`. Return the `(rows, cols)` that takes the fewest cycles
# over all the layers, with at most `pes` PEs. Here the sides may be any whole numbers, not only
# multiples of 8.


# %%
def best_shape(layers, pes):
    # BEGIN SOLUTION
    def cycles(shape):
        rows, cols = shape
        return sum(math.ceil(k / rows) * math.ceil(n / cols) * max(m, rows) for m, k, n in layers)

    # Another column never slows a layer, so each height takes as many columns as it can afford.
    return min([(rows, pes // rows) for rows in range(1, pes + 1)], key=cycles)
    # END SOLUTION


salab.check("design.best_shape", best_shape)

# %% [markdown]
# ## 3. Break it: spend it all on PEs
#
# PEs do the work, so why not buy nearly all that the budget allows? Here is ResNet-18 on 1,024
# PEs, and then on 1,920.

# %%
for rows, cols in ((32, 32), (40, 48)):
    report = budget.report("resnet18.onnx", rows, cols, "ws")
    buffer, stalls = budget.buffer_left(rows, cols) // 1024, report.total["stall_cycles"]
    print(f"{rows} x {cols}, {buffer} KiB: {report.cycles:,} cycles, {stalls:,} stalls")
# > 32 x 32, 256 KiB: 2,089,279 cycles, 259,361 stalls
# > 40 x 48, 32 KiB: 2,983,483 cycles, 1,753,318 stalls

# %% [markdown]
# Nearly twice the PEs, and it is 43% slower. The extra PEs took seven eighths of the buffer. An
# early layer has $M = 3{,}136$, so its strip, 48 columns of partial sums, needs 147 KiB. Most of
# them spill, and the off-chip traffic grows 2.5 times. The larger array spends more than half of
# its time waiting. A design can afford this many PEs only if it has very little to keep.
#
# ## 4. Your design
#
# Do not start by dragging sliders at random. Use what you know about the layers.
#
# | Model | Where its MACs are | $M$ | $K$ | $N$ |
# |:--|:--|--:|--:|--:|
# | ResNet-18 | early layers | 3,136 | 576 | 64 |
# | | middle layers | 784 or 196 | 1,152 or 2,304 | 128 or 256 |
# | | late layers | 49 | 4,608 | 512 |
# | prefill | fully connected layers | 256 | 768 or 3,072 | 768 or 3,072 |
#
# Set those sizes against what labs 04 and 11 said of each dataflow.
#
# | Dataflow | Along the rows | Along the columns | The strip | Reread |
# |:--|:-:|:-:|:--|:--|
# | `ws` | $K$ | $N$ | $M$ × columns | $A$, $\lceil N / \text{columns} \rceil$ times |
# | `os` | $M$ | $N$ | rows × $K$ | $B$, $\lceil M / \text{rows} \rceil$ times |
# | `is` | $K$ | $M$ | $N$ × columns | $B$, $\lceil M / \text{columns} \rceil$ times |
#
# The buffer keeps a convolution's $A$ as its image, here about $M K / 9$ bytes, and the strip of
# `os` is never more than that.
#
# Now ask three questions of a design. Here they are for 24 × 48 `ws`, on an early layer.
#
# 1. **Do the sizes fill the array?** $K = 576$ fills 24 rows every time. But $N = 64$ is cut as
#    $48 + 16$, so a third of the PEs' time is idle.
# 2. **Does the strip fit?** It needs 147 KiB, and the buffer has 224, so nothing spills.
# 3. **How much is reread?** $A$ is read twice, and the 77 KiB that remain keep only part of it.
#
# **Predict.** Write down a design for ResNet-18 before you touch anything, and then try it. After
# that, change one thing at a time. Idle PEs call for a better fit. If there are stalls, the last
# line of the picture shows what moves too often.


# %%
def design(model, rows, cols, dataflow):
    report = budget.report(model, rows, cols, dataflow)
    return draw.scored(report, budget.every_design(model), budget.PE_AREA)


explore(
    design,
    model=Choice(MODELS, "resnet18.onnx"),
    dataflow=Choice(["ws", "os", "is"], "ws"),
    rows=Slider(budget.SIDES, 32),
    cols=Slider(budget.SIDES, 32, "columns"),
)

# %% [markdown]
# **What happened.** The obvious design, 32 × 32 and `ws`, scores 70% on ResNet-18. Only 25 of the
# 249 legal designs reach 80%, and the best are far from square. One long side means fewer rereads,
# and one short side keeps the PEs within the budget. The best designs also pick the dataflow whose
# strip stays small, and spend the room that this saves on PEs.
#
# Try your best design on the other models. MobileNetV2 wants a dataflow that spreads a depthwise
# layer's long $M$ across the array. Decode hardly cares: 201 designs reach 80%, because all of
# them wait for the same weights. No array can mend that.
#
# ### Exercise 4: a chip for ResNet-18 (scored)
#
# Give your design as `(rows, cols, dataflow)`, such as `(32, 32, "ws")`. Your score is the best
# design's cycles divided by yours, and credit starts at 80%.

# %%
# BEGIN SOLUTION
# Input-stationary keeps a strip of N x columns partial sums: at most 512 x 112, or 56 KiB, which
# fits the 64 KiB that is left. The 112 columns divide 3,136 and 784, and the large weights of the
# late layers are read just once or twice. Sixteen rows divide K in all of those layers.
for_resnet = (16, 112, "is")
# END SOLUTION

salab.check("design.for_resnet", for_resnet)

# %% [markdown]
# ### Exercise 5: a chip for prefill (scored)
#
# The rules are the same, but the customer now runs a language model's prefill. Ask the three
# questions again, then choose prefill in the explorer.

# %%
# BEGIN SOLUTION
# M is only 256, so weight-stationary keeps a small strip, and the weights move once. The 96 columns
# divide 768 and 3,072, and they leave 128 KiB, which keeps a part of A between its readings.
for_prefill = (16, 96, "ws")
# END SOLUTION

salab.check("design.for_prefill", for_prefill)

# %% [markdown]
# ### Argue for it
#
# A score says that a design is good, but a design review will ask why. Double-click this cell and
# answer for your ResNet-18 chip, with a number in each answer. No program checks these.
#
# 1. **Fit.** Why this dataflow and shape? *Your answer.*
# 2. **Balance.** What goes wrong with eight more columns, and with eight fewer? *Your answer.*
# 3. **Risk.** How does it do on prefill, and what would you give up to serve both? *Your answer.*

# %% [markdown]
# ## 5. A different machine
#
# So far every design has been a systolic array. The **stream engine**, which is the Stream Adapter
# of labs 07 to 09 with its lanes of multipliers, does the same work in another way. Its cycles come
# from a teaching model, not from measuring a chip.
#
# A fair comparison gives both the same layers and the same number of multipliers. In `bf16` the
# engine has 8 lanes of 32 slots, or 256 multipliers, as many as a 16 × 16 array. We leave DRAM and
# the vector unit out for both.
#
# **Predict.** With `ws`, the array reads and writes its buffer far more than the engine does,
# mostly for sums. With `os`, its sums stay in the PEs. Which machine will then use its buffer less?


# %%
def compare(model, shape, dataflow):
    array = salab.SystolicArray(*shape, dataflow)
    return draw.side_by_side(network(model), array, salab.StreamEngine("bf16"))


explore(
    compare,
    model=Choice(MODELS, "resnet18.onnx"),
    shape=Choice({"4×64": (4, 64), "16×16": (16, 16), "64×4": (64, 4)}, (16, 16), "array"),
    dataflow=Choice(["ws", "os", "is"], "ws"),
)

# %% [markdown]
# **What happened.** The array is faster, at 7.2 million cycles against 9.9 million. im2col gives
# it a plain matrix that fills every PE, whereas the engine's packets follow the image's rows. A
# late layer's row of 7 pixels leaves many slots empty.
#
# Beside `ws`, the engine uses its buffer only 20% as much. Most of the saving is in sums, which
# stay in its accumulators until they are finished. It also reads half as many activations, because
# it shifts a row where the array reads each pixel again for every tap. With `os` the array's sums
# stay put too, but now it rereads the weights, so the engine still uses its buffer only 29% as
# much.
#
# So one machine saves time and the other saves buffer energy, and neither beats the other. But
# equal multipliers are not equal area: the 64 KiB that hold the engine's weights, its TRF, came
# free here.
#
# ### Exercise 6: count the reads
#
# For the early layer with $M = 3{,}136$, $K = 576$ and $N = 64$, the engine reads 1,376,256
# activations. How many does the 16 × 16 `ws` array read? Each tile streams its own part of $A$
# from the buffer.

# %%
array_reads = 3136 * 576 * (64 // 16)  # SOLUTION

salab.check("design.array_reads", array_reads)

# %% [markdown]
# ## What to remember
#
# - PEs and buffer share one budget, and PEs that cannot be fed make a chip slower.
# - The best shape and dataflow come from the layers' sizes, so they change with the model.
# - Throw away every design that is off the Pareto front, and look near the knee.
# - Compare machines at equal resources, and on more than one count.
#
# That is the end of the course. To explore a model of your own, give its ONNX file to
# `salab.sweep`, or type `salab sweep --help` in a terminal.

# %%
salab.score("design")

# %% [markdown]
# ## Sources
#
# - Y.-H. Chen, J. Emer and V. Sze, "Eyeriss: A Spatial Architecture for Energy-Efficient Dataflow
#   for Convolutional Neural Networks", ISCA 2016: comparing dataflows at equal area.
# - [SCALE-Sim](https://github.com/scalesim-project/SCALE-Sim), a simulator that is widely used for
#   studies like this one.
