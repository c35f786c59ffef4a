# %% [markdown]
# # Lab 10: Crossbars, where the weights never move
#
# Every machine so far has carried weights from a memory to a multiplier. A **crossbar** does the
# arithmetic inside the memory. Its weights are written once, and its sums are electric currents.
# The price is that its answers are no longer exact.
#
# **You will be able to** place a binary layer in crossbar arrays, follow one input to its output,
# choose how many rows to read at once, and say which device faults a network survives.
#
# **Builds on** lab 01. **Takes** about 75 minutes.

# %%
import numpy as np

import salab
from salab.crossbar import Faults
from salab.views import Choice, Slider, Toggle, explore, facts, stack
from salab.views import crossbar as draw
from salab.views import crossbar_digits as digits

# %% [markdown]
# ## 1. Multiplying by comparing
#
# In a **binary** layer, every weight and activation is $+1$ or $-1$. A product is then $+1$ if the
# two **match** and $-1$ if they do not. The tiny circuit that asks "are these the same?" is called
# **XNOR**, and it replaces the multiplier.
#
# | | | | | |
# |:--|:-:|:-:|:-:|:-:|
# | input | $+1$ | $+1$ | $-1$ | $+1$ |
# | weight | $+1$ | $-1$ | $-1$ | $+1$ |
# | match? | yes | no | yes | yes |
#
# Three matches and one mismatch add up to $3 - 1 = 2$. We need only count the matches, since the
# rest are mismatches. Padding, the zeros around an image, is the one exception: a 0 takes no part.
# Call an input **driven** if it is not 0. Then
#
# $$\text{dot product} = \text{matches} - (\text{driven} - \text{matches})
# = 2 \times \text{matches} - \text{driven}.$$
#
# ### Exercise 1: count the matches
#
# On paper, find `(matches, dot product)` for these two lists.
#
# ```text
# inputs:   +1 -1  0 -1 +1 -1  0 +1
# weights:  +1 -1 -1 -1 -1 -1 +1 +1
# ```

# %%
count_matches = (5, 2 * 5 - 6)  # SOLUTION

salab.check("crossbar.count_matches", count_matches)

# %% [markdown]
# ## 2. A wire that counts
#
# You need two facts about electricity. Put a **voltage**, a push, across a **resistor**, and a
# **current** flows through it. Where wires join, their currents add.
#
# A **memristor** is a resistor that remembers a setting. Set *on*, it passes one unit of current
# when it gets a voltage. Set *off*, it passes almost none.
#
# A **cell** holds one weight in two memristors, one on a + wire and one on a − wire. The weight's
# sign says which of the two is *on*. The input's sign says which wire gets the voltage, and an
# input of 0 drives neither. All the cells of a **column** empty into one output wire. A **sense
# circuit** rounds the total to a whole number.
#
# **Predict.** The column below holds the four weights from the table. Which inputs give the
# largest current? Does the current change when a mismatched input becomes 0? Does the dot product?


# %%
def one_column(x0, x1, x2, x3):
    return draw.column(inputs=[x0, x1, x2, x3], weights=[1, -1, -1, 1])


signs = {"+1": 1, "0": 0, "−1": -1}
explore(
    one_column, x0=Choice(signs, 1), x1=Choice(signs, 1), x2=Choice(signs, -1), x3=Choice(signs, 1)
)

# %% [markdown]
# **What happened.** Current flows only where the voltage meets an *on* resistor, and that is
# exactly a match. So it peaks when the inputs equal the weights. A mismatch and a 0 both pass
# nothing, but the 0 lowers the driven count, which raises the dot product by one.
#
# No weight was fetched, and there was no multiplier. Now run the input wires across many columns,
# each with its own weights. That grid is a crossbar **array**. Each row takes one input, which
# reaches every column at once, with none of a systolic array's hops.
#
# ## 3. Placing a real layer
#
# MB-CNN, a published design, places a convolution with 32 input channels of 7 × 7 pixels. Three
# ideas from lab 01 go by other names here.
#
# | In lab 01 | Here | In this layer |
# |:--|:--|:--|
# | a filter, or column of $B$ | a **kernel** | There are 128. |
# | one weight of a filter | an **element** | A kernel has $32 \times 2 \times 2 = 128$. |
# | a window, or row of $A$ | a **patch** | There are 36, of 128 inputs each. |
#
# The arrays have 64 rows and 64 columns, so a kernel does not fit in one column. It is cut into
# **segments** of 32 elements, and each segment goes to the same column of a different array.
# Together the arrays are a **bank**.
#
# **Predict.** The layer needs 4 arrays, and the picture rings element 40 of kernel 10. There are
# 128 kernels but only 64 columns. In which array, row and column will element 100 of kernel 70 be?

# %%
bank = salab.CrossbarBank(64, 64, segment_rows=32)
layer = salab.Conv(in_channels=32, out_channels=128, input_size=(7, 7), kernel=(2, 2))


def find_weight(kernel, element):
    return draw.placement(bank.place(layer), kernel, element)


explore(find_weight, kernel=Slider(range(128), 10), element=Slider(range(128), 40))

# %% [markdown]
# **What happened.** The 16,384 weights fill 4 arrays exactly. Kernels 0 to 63 take the upper half
# of every column. Kernel 64 starts again at column 0, in the lower half. So element 100 of kernel
# 70 is in array 3, row 36, column 6.
#
# That placement is MB-CNN's. From here on, the rule for other sizes, the timing and the faults are
# salab's own model. The rule has three steps.
#
# 1. Group the kernels into **tiers**, with one kernel for each column. Here tier 0 is kernels 0 to
#    63, and tier 1 is kernels 64 to 127.
# 2. A tier needs a **set** of arrays, one for each segment, even if the last segment is short. Here
#    a set is 4 arrays.
# 3. Tiers lie one under another in a set, as many as fit whole: here `64 // 32`, or 2. The next
#    tier starts at the top of a fresh set. A third tier would take arrays 4 to 7.
#
# ### Exercise 2: find a weight's cell
#
# Return `(array, row, column)` for one element of one kernel, all counted from 0. Each kernel has
# `elements` elements, and each array is `rows` × `columns`.
#
# Take element 40 of kernel 64 above. It is in tier 1, which starts at row 32, and 8 places into
# segment 1. So the answer is `(1, 40, 0)`. With more kernels, kernel 128 would start at
# `(4, 0, 0)`.


# %%
def locate(kernel, element, elements, rows, columns, segment_rows):
    # BEGIN SOLUTION
    segments = -(-elements // segment_rows)  # division, rounded up
    tier, column = divmod(kernel, columns)
    full_sets, band = divmod(tier, rows // segment_rows)
    segment, offset = divmod(element, segment_rows)
    return full_sets * segments + segment, band * segment_rows + offset, column
    # END SOLUTION


salab.check("crossbar.locate", locate)

# %% [markdown]
# ## 4. One patch, start to finish
#
# A patch is cut into segments too, and each array gets the piece that goes with its weights. In one
# **read step**, which takes one cycle, every array drives some of its rows and every column gives
# one count. Ordinary digital adders then join the counts from a kernel's segments.
#
# The weights below come from a network trained to read handwritten digits, and the patches from a
# real digit. Each small square is an array, with its driven rows in blue. Beside it, the chosen
# column is laid on its side.
#
# **Predict.** Kernels 5 and 69 share column 5, but the picture opens on a step that reads only
# kernel 5. What would go wrong if it drove both kernels' rows? How many steps will all 36 patches
# take? Press ▶ to follow one patch.

# %%
x, w = digits.binary_layer()  # the layer's input for 360 digits, and its weights
cells = bank.program(w)
patches = salab.im2col(x[:1], kernel=(2, 2))


def one_patch(patch, column):
    return draw.patch_read(cells, patches[patch], column)


explore(one_patch, patch=Slider(range(36), 14), column=Slider(range(64), 5))

# %% [markdown]
# **What happened.** A column has one wire. If both halves were driven, the two kernels' currents
# would mix and could never be told apart. So the tiers take turns: 2 steps for each patch, and 72
# for the layer. Each step does 8,192 MACs, where an 8 × 8 systolic array does at most 64. Still,
# half of the cells rest on each step, so the **utilization**, the share of them at work, is 0.5.

# %%
cost = bank.conv(x[:1], w).cost
print(cost.cycles, "read steps; cells filled:", cost.fill, "utilization:", cost.utilization)
# > 72 read steps; cells filled: 1.0 utilization: 0.5

# %% [markdown]
# ### Exercise 3: read a kernel in segments
#
# `patch` and `kernel` are numpy vectors of the same length, and the patch may hold zeros. Return
# `(counts, output)`: a list of the matches in each segment, and the dot product worked out from
# them. The last segment may be short.


# %%
def read_segments(patch, kernel, segment_rows):
    # BEGIN SOLUTION
    matches = patch == kernel  # a 0 never equals a weight
    counts = [matches[top : top + segment_rows].sum() for top in range(0, len(patch), segment_rows)]
    return counts, 2 * sum(counts) - np.count_nonzero(patch)
    # END SOLUTION


salab.check("crossbar.read_segments", read_segments)

# %% [markdown]
# ## 5. How tall should a segment be?
#
# Why not make segments of 64 rows, so that no cell rests? Look at the sense circuit. A segment of
# $g$ rows can give any count from 0 to $g$, which is $g + 1$ **levels** of current to tell apart. A
# circuit with $b$ bits has only $2^b$ answers, so our 33 levels need 6 bits. Each bit costs area
# and energy, in every column.
#
# **Predict.** With segments of 64 rows, how many arrays and steps does the layer take? Are 6 bits
# still enough?


# %%
def trade(segment_rows, sense_bits):
    chip = salab.CrossbarBank(64, 64, segment_rows, Faults(sense_bits=sense_bits))
    result = chip.conv(x[:1], w)
    wrong = result.output != bank.conv(x[:1], w).output
    figures = {
        "arrays": result.cost.arrays,
        "cells filled": f"{result.cost.fill:.0%}",
        "read steps": result.cost.cycles,
        "levels needed": result.cost.sense_levels,
        "levels sensed": 2**sense_bits,
        "outputs wrong": f"{wrong.mean():.0%}",
    }
    return stack(facts(figures), draw.placement(chip.place(layer), kernel=74))


heights = [8, 15, 16, 24, 31, 32, 48, 63, 64]
explore(
    trade,
    segment_rows=Slider(heights, 32, "segment rows"),
    sense_bits=Slider(range(3, 8), 6, "sense bits"),
)

# %% [markdown]
# **What happened.** At 64 rows, each tier gets two arrays to itself. The same 4 arrays finish in 36
# steps, but each column must tell 65 levels apart, one more than 6 bits can. The circuit spreads
# its 64 answers evenly over the range, so the count that it misses is the middle one, 32. That is a
# common count, and 10% of the outputs go wrong.
#
# Short segments are easy to sense, but they spread a kernel over more arrays. At 8 rows the layer
# takes 16 arrays and leaves 75% of their cells empty.
#
# ### Exercise 4: choose the segment height (scored)
#
# A layer has `kernels` kernels of `elements` elements, and the arrays are 64 × 64. A design costs
# *arrays × read steps for one patch*, and a patch takes one step for each tier in the fullest set.
# Our layer costs 4 × 2 = 8 with segments of 32 rows.
#
# Return the `segment_rows` that costs least, among those whose every count can be sensed with
# `sense_bits` bits. You are scored against the best possible choice.


# %%
def choose_segment(kernels, elements, sense_bits):
    # BEGIN SOLUTION
    tiers = -(-kernels // 64)

    def array_steps(g):
        fit = 64 // g  # tiers in a set of arrays
        arrays = -(-elements // g) * -(-tiers // fit)
        return arrays * min(tiers, fit)

    tallest = min(64, 2**sense_bits - 1)  # g rows need g + 1 levels
    return min(range(1, tallest + 1), key=array_steps)
    # END SOLUTION


salab.check("crossbar.choose_segment", choose_segment)

# %% [markdown]
# ## 6. Break it: off is not quite off
#
# A real *off* resistor still conducts a little. The **on/off ratio** is an *on* resistor's current
# divided by an *off* one's. Here is a poor device, with a ratio of 4, and an input with one match.

# %%
draw.column(inputs=[1, 1, 1, -1], weights=[1, -1, -1, 1], on_off_ratio=4)

# %% [markdown]
# Three mismatches **leak** a quarter each, and the sense circuit rounds 1.75 up to 2. The leak
# grows with the rows that are driven, so even a ratio of 10 spoils our layer. Here are six of its
# outputs.

# %%
leaky = salab.CrossbarBank(faults=Faults(on_off_ratio=10))
print("ideal:", bank.conv(x[:1], w).output[0, :6, 2, 2])
print("leaky:", leaky.conv(x[:1], w).output[0, :6, 2, 2])
# > ideal: [-18 -42 -28   6  -8 -12]
# > leaky: [ -2 -26 -12  16   4   2]

# %% [markdown]
# Every output is too high, because a leak only ever adds. That makes it predictable, and what can
# be predicted can be taken away again.
#
# ### Exercise 5: cancel the leak
#
# A column has `driven` rows driven. Each match passes 1, each mismatch passes `1 / ratio`, and the
# total is `current`. Return the number of matches, rounded to the nearest whole number. In the
# picture above, a current of 1.75 should give 1.


# %%
def cancel_leak(current, driven, ratio):
    # BEGIN SOLUTION
    # current = matches + (driven - matches) / ratio, solved for matches
    return round((current - driven / ratio) / (1 - 1 / ratio))
    # END SOLUTION


salab.check("crossbar.cancel_leak", cancel_leak)

# %% [markdown]
# ## 7. Does the network care?
#
# Other faults are random. With **spread**, each resistor misses its target by its own amount when
# it is written: a spread of 0.1 is about 10%. A **stuck** cell holds $+1$ or $-1$ whatever you
# write. No two chips get the same faults, so we try five, each made from its own random **seed**.
#
# Our network has three layers. The first reads grey pixels, so it stays on ordinary digital
# hardware. The layer above and the last, which scores the ten digits, run on crossbars. With ideal
# devices the network gets 355 of 360 test digits right. The explorer tries the first 100.
#
# **Predict.** At what spread will it drop below 90%? Which will hurt more: one cell in ten stuck,
# or a ratio of 5 whose leak is not cancelled?


# %%
def five_chips(spread, stuck, ratio, cancel):
    return digits.chips(Faults(spread=spread, stuck=stuck, on_off_ratio=ratio, cancel_leak=cancel))


explore(
    five_chips,
    spread=Slider([tenths / 10 for tenths in range(17)], 0.0),
    stuck=Slider({f"{share:.0%}": share for share in (0, 0.01, 0.1, 0.2, 0.4, 0.6)}, 0),
    ratio=Slider({"ideal": np.inf, "50": 50, "20": 20, "10": 10, "5": 5}, np.inf, "on/off ratio"),
    cancel=Toggle(False, "cancel the leak"),
)

# %% [markdown]
# **What happened.** A spread of 0.4 changes most of the layer's sums, yet hardly any answers.
# Random errors point both ways and largely cancel, and the next layer sees only whether each sum
# reached a threshold, as $+1$ or $-1$. It takes a spread of about 1 to bring a chip below 90%, and
# by then the chips differ. One seed would have told you little.
#
# One cell in ten stuck costs almost nothing. But leaks all push the same way, so they add up
# instead of cancelling: at a ratio of 5, nearly half the digits are lost. Tick *cancel the leak*,
# and the sense circuit uses your formula to win them all back.
#
# These digits are an easy task, and harder ones leave less room for error. The chart repeats the
# experiment on all 360. Try `"stuck"` too, with shares from 0 to 1.

# %%
digits.accuracy_chart("spread", [0, 0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6])

# %% [markdown]
# To see the whole network layer by layer, run this in a terminal in the course's folder:
# `salab run data/digits_binary.onnx --machine crossbar`.
#
# ## What to remember
#
# - With values of $\pm 1$, a dot product is $2 \times \text{matches} - \text{driven}$, and a wire
#   can do the counting.
# - A kernel lies in one column, cut into segments across arrays. Tiers that share a column take
#   turns.
# - Taller segments usually need fewer steps or arrays, but a finer sense circuit.
# - Random faults largely cancel, and leaks add up. Judge a design over several seeds.
#
# Next, [lab 11](11_memory_and_energy.ipynb) returns to the systolic array, and counts what moving
# its weights costs.

# %%
salab.score("crossbar")

# %% [markdown]
# ## Sources
#
# - A. Pal Chowdhury, P. Kulkarni and M. Nazm Bojnordi,
#   ["MB-CNN: Memristive Binary Convolutional Neural Networks for Embedded Mobile
#   Devices"](https://doi.org/10.3390/jlpea8040038), 2018: the two-resistor cell and the placement.
# - M. Courbariaux and others, ["Binarized Neural Networks"](https://arxiv.org/abs/1602.02830),
#   2016: how such a network is trained.
# - E. Alpaydin and C. Kaynak, "Optical Recognition of Handwritten Digits", UCI Machine Learning
#   Repository, CC BY 4.0: the digits.
