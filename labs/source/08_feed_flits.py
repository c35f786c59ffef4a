# %% [markdown]
# # Lab 08: When does a third flit pay?
#
# A packet is two flits long, yet the flit buffer has room for three. Registers are costly, so the
# designers must have had a reason. In this lab you will find it, see what the third flit costs in
# time, and learn to hide that cost.
#
# The engine is a teaching model, not measured against FuriosaAI's chip. Its sizes and mappings are
# published. The cycle counts are salab's own model.
#
# **You will be able to** work out how many outputs a pop serves, say whether the fetch or the
# multipliers limit a layer, and choose the settings that run it fastest.
#
# **Builds on** lab 07. **Takes** about 60 minutes.

# %%
import numpy as np

import salab
from salab.stream import Program
from salab.views import Choice, Slider, explore
from salab.views import stream_plan as draw
from salab.views.stream_lane import lane

# %% [markdown]
# ## 1. Two elements short
#
# Our filter has 4 taps and stride 2. Output 0 reads positions 0 to 3, output 1 reads 2 to 5, and
# output 2 reads 4 to 7. So three outputs cover 8 positions. In general, $n$ outputs of a filter
# with $T$ taps **span**
#
# $$(n - 1) \times \text{stride} + T$$
#
# positions. In lab 07 each slot served one output. At stride 2, outputs start two slots apart, so
# each owns a *pair* of slots, and the adder tree adds the pair's products.
#
# | Window | Weights on every pair | Output 0 gets | Output 1 gets | Output 2 gets |
# |:--|:--|:--|:--|:--|
# | first | taps 0, 1 | positions 0, 1 | 2, 3 | 4, 5 |
# | second, shifted by 2 | taps 2, 3 | positions 2, 3 | 4, 5 | 6, 7 |
#
# Two windows cover all four taps, and the 32 slots of a `bf16` packet have room for 16 outputs.
# But 16 outputs span 34 elements, and two flits hold 32. The setting `feed_flits` is the number of
# flits that each pop takes: 1, 2 or 3.
#
# **Predict.** The row below has exactly 16 outputs. With two flits a pop, how many packets will
# it take? And with three? Step through to the end each time.

# %%
row = np.random.default_rng(8).integers(1, 10, 34)
taps = np.array([1, 2, -1, 3])


def one_row(feed_flits):
    return lane(row, taps, stride=2, feed_flits=feed_flits)


explore(one_row, feed_flits=Choice([1, 2, 3], 2))

# %% [markdown]
# **What happened.** Two flits serve 15 outputs. The sixteenth needs a pop of its own and two more
# packets, each with 2 slots used out of 32. That makes four packets. With three flits, the second
# window reaches two elements into the third flit, and two full packets do the whole row.
#
# The packet did not grow. The third flit only gives the window somewhere to slide *to*.
#
# ### Exercise 1: how much to fetch
#
# A row has 9 outputs of a 5-tap filter at stride 2. How many elements do they span, and how many
# `bf16` flits is that? Give a pair of numbers.

# %%
span_and_flits = ((9 - 1) * 2 + 5, 2)  # SOLUTION

salab.check("flits.span_and_flits", span_and_flits)

# %% [markdown]
# ## 2. Break it: sixteen outputs from two flits
#
# The packet has room for the sixteenth output, and the tree works out a sum there anyway. Why not
# just keep it? Here is that program, with two flits and then with three.

# %%
for feed_flits in (2, 3):
    adapter = salab.StreamAdapter(
        "bf16", feed_flits, seq_limits=(2,), shift_dim=0, shift_stride=2, pop_dim=1
    )
    weights = taps.reshape(2, 1, 2)  # two windows, one lane, two taps in each window
    program = Program(adapter, weights, sum_dims=(0,), outputs=16)
    outputs = program.run(np.pad(row, (0, 14))).output[0]  # the row, filled out to three flits
    print(feed_flits, "flits: the last three outputs are", outputs[-3:])
print("the last four elements are", row[-4:])
# > 2 flits: the last three outputs are [23. 29. 16.]
# > 3 flits: the last three outputs are [23. 29. 24.]
# > the last four elements are [8 4 1 3]

# %% [markdown]
# The last output should be $8 \cdot 1 + 4 \cdot 2 + 1 \cdot (-1) + 3 \cdot 3 = 24$. With two
# flits, the 1 and the 3 were never fetched. The shifter put zeros in their place, which leaves 16.
#
# The adapter cannot tell zeros that you wanted, as padding, from zeros that you did not. A mistake
# like this spoils one column of an image, and is easy to miss.
#
# ## 3. A whole layer
#
# Now take a layer with 32 input channels, 24 output channels, a 4 × 4 filter at stride 2 and a 16
# × 16 output. The lanes work on 8 output channels at a time, called a **lane group**, so this
# layer has three lane groups.
#
# The work that you just watched is repeated for each output row, lane group, filter row and input
# channel: 16 × 3 × 4 × 32 = 6,144 times. A choice of settings for a layer is a **plan**. One way
# to score it is the share of its multiplications that the layer really needed:
#
# $$
# \text{slot utilization} =
# \frac{\text{useful MACs}}{\text{packets} \times 8 \text{ lanes} \times \text{slots in a packet}}.
# $$
#
# The vendor calls this MAC utilization.
#
# **Predict.** At 16 outputs a row, the third flit halves the packets. Flits arrive one a cycle, so
# will the cycles halve too? Is the third flit any use at 15 outputs, or at 17?


# %%
def layer(outputs, taps=4, stride=2):
    size = (outputs - 1) * stride + taps
    return salab.Conv(32, 24, input_size=(size, size), kernel=(taps, taps), strides=stride)


def row_of_pops(feed_flits, outputs):
    engine = salab.StreamEngine("bf16", feed_flits, interleave=1, lane_tiles=1)
    return draw.pops(engine.plan(layer(outputs)))


explore(row_of_pops, feed_flits=Choice([1, 2, 3], 2), outputs=Slider(range(4, 36), 16))

# %% [markdown]
# **What happened.** At 16 outputs, slot utilization goes from 50% to 100%, and the packets fall
# from 24,576 to 12,288. But the cycles only fall to 18,432, which is the number of flits: the
# fetch now sets the pace. At 15 or 17 outputs the third flit saves no pop, and the layer gets
# *slower*.
#
# ### Exercise 2: outputs from one pop
#
# Return the most outputs that one pop can serve in `bf16`, with no padding. Their span must fit in
# the fetched elements. They must also fit in the packet, where each takes `stride` slots. The
# stride is 1, 2 or 4.


# %%
def outputs_per_pop(feed_flits, taps, stride):
    # BEGIN SOLUTION
    in_buffer = (16 * feed_flits - taps) // stride + 1
    in_packet = 32 // stride
    return min(in_buffer, in_packet)
    # END SOLUTION


salab.check("flits.outputs_per_pop", outputs_per_pop)

# %% [markdown]
# ## 4. Waiting for the fetch
#
# The fetch delivers one flit a cycle, and the multipliers take one packet a cycle. In salab's
# model the two overlap: the fetch gathers the next pop while the multipliers use this one.
# Whichever takes longer sets the pace.
#
# So far, each of the three lane groups has fetched the same flits for itself. With tiling, from
# lab 07, the adapter can send each packet several times instead, once for each lane group. The
# setting `lane_tiles` is the number of lane groups that share a pop.
#
# **Predict.** The picture opens on two flits and two packets a pop, and nothing waits. With three
# flits, for what share of the time will the multipliers wait? What is the smallest `lane_tiles`
# that keeps them busy through a pop?


# %%
def cycle_by_cycle(feed_flits, lane_tiles):
    engine = salab.StreamEngine("bf16", feed_flits, interleave=1, lane_tiles=lane_tiles)
    return draw.clock(engine.plan(layer(16)))


explore(cycle_by_cycle, feed_flits=Choice([1, 2, 3], 2), lane_tiles=Choice([1, 2, 3], 1))

# %% [markdown]
# **What happened.** With three flits the multipliers wait one cycle in three, although every
# packet is full. Slot utilization counts packets, so it cannot see the waiting.
#
# Two lane tiles make four packets from each pop, enough to keep the multipliers busy while three
# flits arrive. The third lane group has no partner, so it still waits, later than the picture
# shows, and the layer takes 14,336 cycles. With three tiles it takes 12,288. No plan can do
# better: every multiplier does a useful MAC on every cycle. In general,
#
# $$\text{cycles a pop} = \max(\text{feed flits},\ \text{windows} \times \text{lane tiles})$$
#
# ### Exercise 3: count the cycles
#
# A layer has `lane_groups` lane groups, and each needs `pops` pops. They work in sets of
# `lane_tiles`, and a set shares its pops. Return the layer's cycles. `lane_tiles` always divides
# `lane_groups`.


# %%
def cycles(pops, feed_flits, windows, lane_groups, lane_tiles):
    # BEGIN SOLUTION
    sets = lane_groups // lane_tiles
    return sets * pops * max(feed_flits, windows * lane_tiles)  # the slower stage sets the pace
    # END SOLUTION


salab.check("flits.cycles", cycles)

# %% [markdown]
# ### Exercise 4: the most lane tiles
#
# Tiling is not free. Lane groups that take turns all have sums in progress, and the 8 lanes have
# only 1,024 accumulators between them. Each lane of a lane group needs one for each output of the
# pop, rounded up to a power of two. So 5, 6, 7 or 8 outputs take 8 in each lane.
#
# Return the most lane groups that fit, when a pop serves `outputs` outputs.


# %%
def most_tiles(outputs):
    # BEGIN SOLUTION
    rounded = 1
    while rounded < outputs:
        rounded *= 2
    return 1024 // (8 * rounded)
    # END SOLUTION


salab.check("flits.most_tiles", most_tiles)

# %% [markdown]
# ## 5. Every width
#
# Sixteen outputs was a width picked to flatter the third flit. A designer has to ask about all
# the others. The chart opens on our filter. Lower is faster, and a dot marks each width where
# three flits beat two. There is only one.
#
# **Predict.** Can three flits ever lose to two once there are three lane tiles? Back at one lane
# tile, will a 7-tap filter have more dots, or none?

# %%
explore(
    draw.widths,
    taps=Slider(range(2, 8), 4),
    stride=Choice([1, 2, 4], 2),
    lane_tiles=Choice([1, 3], 1),
)

# %% [markdown]
# **What happened.** Each line is a staircase, which steps up whenever the row needs one more pop.
# At the start, a pop of three flits takes 3 cycles instead of 2, so its steps are taller.
#
# With three tiles, the multipliers take at least as long as the fetch. The steps are then equally
# tall, so three flits tie with two, or win wherever they save a pop. They can still lose with 6 or
# 7 taps at stride 4: there the TRF has room for the weights of only two lane groups, so the third
# runs alone.
#
# Seven taps bring many more dots. They make four windows a pop, which hides the fetch without
# tiling. And two flits now serve only 13 outputs, so the third saves a pop more often.
#
# ### Exercise 5: choose `feed_flits`
#
# Return the `feed_flits` that runs a layer like ours in the fewest cycles. It has `outputs`
# outputs a row, and a pop makes `taps / stride` windows, rounded up. Exercises 2 and 3 have the
# pieces. Your choices are scored against the best possible, so either side of a tie will do.


# %%
def best_feed(outputs, taps, stride, lane_tiles):
    # BEGIN SOLUTION
    def row_cycles(feed_flits):
        served = min((16 * feed_flits - taps) // stride + 1, 32 // stride)
        pops, windows = -(-outputs // served), -(-taps // stride)  # both rounded up
        return pops * max(feed_flits, windows * lane_tiles)

    return min((1, 2, 3), key=row_cycles)
    # END SOLUTION


salab.check("flits.best_feed", best_feed)

# %% [markdown]
# ## 6. Smaller numbers, emptier packets
#
# In `i8` a packet has 64 slots, so you might hope for twice the speed. But a lane's adder tree can
# pass on at most 32 sums at a time. At stride 1, with one slot to an output, half of the packet is
# wasted.
#
# The way out is to give each output two slots, from two input channels, and let the tree add them.
# The setting `interleave` is the number of channels that share a flit. The transpose from lab 07
# puts them side by side.
#
# **Predict.** A row has 32 outputs of a 3-tap filter. With `interleave=2`, a flit holds 16
# positions of each channel. How many flits must a pop take to serve the whole row?


# %%
def in_i8(interleave, feed_flits):
    engine = salab.StreamEngine("i8", feed_flits, interleave, lane_tiles=1)
    return draw.pops(engine.plan(layer(32, taps=3, stride=1)))


explore(in_i8, interleave=Choice([1, 2, 4], 1), feed_flits=Choice([1, 2, 3], 2))

# %% [markdown]
# **What happened.** Interleaving alone gains nothing. Two flits now hold only 32 positions, and
# the row spans 34: two elements short, again. With the third flit every slot is used, and the
# cycles drop from 27,648 to 13,824.
#
# The settings only pay in combination. Leave them out, and `plan` tries them all. It takes the
# fewest cycles, and breaks a tie by the fewest flits. Here is its choice for the `bf16` layer of
# section 3.

# %%
plan = salab.StreamEngine("bf16").plan(layer(16))
print(plan.feed_flits, "flits,", plan.lane_tiles, "lane tiles:", plan.cycles, "cycles")
print(plan.limit)
# > 3 flits, 3 lane tiles: 12288 cycles
# > Limited by the multipliers.

# %% [markdown]
# Two other stages can be the limit, in layers with little work for each output or each weight.
# Finished sums **drain** from the time reducer at 8 a cycle, and each weight must be loaded into
# the TRF once. `plan.limit` names whichever stage is busiest.
#
# ## What to remember
#
# - A full packet of outputs can span more than a packet of inputs. The third flit holds the rest.
# - It pays only if it saves a pop, and it costs a cycle of fetch on every pop.
# - Full packets do not mean busy multipliers. Compare the flits with the packets.
# - Lane tiles hide the fetch, as far as the accumulators allow.
#
# Next, [lab 09](09_stride_and_dilation.ipynb) lays out any stride and dilation.

# %%
salab.score("flits")

# %% [markdown]
# ## Sources
#
# - FuriosaAI, [2D Convolution](https://developer.furiosa.ai/furiosa-opt/book/computing-tensors/contraction-engine/2d-convolution.html),
#   in its book on programming the tensor contraction processor: `feed_flits`, and the stride-2
#   layer with 15 and 16 outputs.
