# %% [markdown]
# # Lab 09: Stride, dilation and the zero weights
#
# The Stream Adapter can do only one thing to a row: slide it. It cannot skip an element or close
# a gap. Yet a strided convolution skips outputs, and a dilated one skips inputs. This lab shows
# how both fit on such simple hardware, and what is wasted when they do.
#
# The engine is a teaching model, not measured against FuriosaAI's chip. The five mappings here are
# published. The cycle counts are salab's own model.
#
# **You will be able to** lay out any stride and dilation, explain why some weights must be zero,
# and say when shifting fetches less than im2col.
#
# **Builds on** labs 01, 07 and 08. **Takes** about 75 minutes.

# %%
import numpy as np

import salab
from salab.stream import Program
from salab.views import Choice, Slider, explore
from salab.views import stream_plan as draw
from salab.views.stream_lane import against, lane

# %% [markdown]
# ## 1. Stride is the tree's job
#
# Here is lab 08's stride 2 again, in symbols. A row $a, b, c, d, e, f$ and a filter $(w_0, w_1,
# w_2, w_3)$ give two outputs:
#
# $$
# y_0 = \underbrace{a w_0 + b w_1}_{\text{window 0}} + \underbrace{c w_2 + d w_3}_{\text{window 1}}
# \qquad
# y_1 = \underbrace{c w_0 + d w_1}_{\text{window 0}} + \underbrace{e w_2 + f w_3}_{\text{window 1}}
# $$
#
# Window 0 is the packet $(a, b, c, d)$ under the weights $(w_0, w_1, w_0, w_1)$. Adding
# neighbouring pairs gives the first half of both outputs. Shift by two, change to
# $(w_2, w_3, w_2, w_3)$, and the same step gives the second half.
#
# So at stride $s$, each output owns a **group** of $s$ neighbouring slots, and every group sees
# the same weights. (These groups of slots have nothing to do with lane groups.)
#
# The adder tree sums each group. Its first level adds pairs, its second adds pairs of those, and
# so on. The number of levels in use is its **depth**, which makes a group $2^\text{depth}$ slots
# long. At depth 0 it adds nothing.
#
# ### Exercise 1: write the adder tree
#
# Return the list of sums that is left after `depth` levels. At depth 1, `[1, 2, 3, 4]` gives
# `[3, 7]`.


# %%
def adder_tree(products, depth):
    # BEGIN SOLUTION
    sums = list(products)
    for _ in range(depth):
        sums = [sums[i] + sums[i + 1] for i in range(0, len(sums), 2)]  # one level
    return sums
    # END SOLUTION


salab.check("stride.adder_tree", adder_tree)

# %% [markdown]
# ## 2. Dilation is the shifter's job
#
# Dilation is easier. At stride 1 a window serves one tap. If the taps are 2 apart, shift by 2
# between windows, and nothing else changes.
#
# The vendor publishes five variants of a `bf16` layer with 32 input channels and 24 output
# channels. You met the first three in labs 07 and 08. The picture follows one row through one
# lane. The figures and mappings under it are for the whole layer.
#
# **Predict.** The last variant has stride 2 *and* dilation 2. Each of its 14 outputs owns two
# neighbouring slots, but its taps are two apart. What will be in the second slot of each pair? How
# many of the 32 slots will do useful work?

# %%
VARIANTS = {  # outputs a side, taps, stride, dilation, feed_flits
    "stride 1": (30, 3, 1, 1, 2),
    "stride 2": (15, 4, 2, 1, 2),
    "stride 2, three flits": (16, 4, 2, 1, 3),
    "dilation 2": (27, 3, 1, 2, 2),
    "stride 2, dilation 2": (14, 3, 2, 2, 2),
}
row = np.random.default_rng(9).integers(1, 10, 200)
weights = np.array([2, 1, -1, 3, -2, 1, 2])


def layer(outputs, taps, stride, dilation):
    size = (outputs - 1) * stride + (taps - 1) * dilation + 1
    return salab.Conv(32, 24, (size, size), (taps, taps), stride, dilation)


def show(outputs, taps, stride, dilation, feed_flits=2, mapping=False):
    conv = layer(outputs, taps, stride, dilation)
    plan = salab.StreamEngine("bf16", feed_flits, interleave=1, lane_tiles=1).plan(conv)
    x, w = row[: conv.input_size[1]], weights[:taps]
    return lane(x, w, stride, dilation, feed_flits=feed_flits, below=draw.counts(plan, mapping))


explore(lambda variant: show(*variant, mapping=True), variant=Choice(VARIANTS, (27, 3, 1, 2, 2)))

# %% [markdown]
# **What happened.** In the last variant, the second slot of each pair holds a real element that no
# tap wants. The adapter cannot remove it, and the tree will add it whatever it is. The only defence
# is to multiply it by zero. So the TRF stores a zero beside each weight: a **zero slot**. The
# picture marks it `0z`, and the mapping writes the pair as `1+1z`.
#
# | Variant | Output | Taps | Shift stride | Windows | Packet | Slots used |
# |:--|:--|--:|--:|--:|:--|--:|
# | stride 1 | 30 × 30 | 3 | 1 | 3 | `W=30+2#` | 30 |
# | stride 2 | 15 × 15 | 4 | 2 | 2 | `W=15+1#, Fw=2` | 30 |
# | stride 2, three flits | 16 × 16 | 4 | 2 | 2 | `W=16, Fw=2` | 32 |
# | dilation 2 | 27 × 27 | 3 | 2 | 3 | `W=27+5#` | 27 |
# | stride 2, dilation 2 | 14 × 14 | 3 | 2 | 3 | `W=14+2#, 1+1z` | 14 |
#
# Read `W=15+1#, Fw=2` as 15 groups and one dummy group, with two taps in each. The variants differ
# in size, so compare their slots used, not their cycles.
#
# There are two kinds of dummy slot here. Those at the end of a packet belong to no output, so
# their sums are dropped and their weights do not matter. Those *inside* a group are added into a
# real output, so their weights must be zero.
#
# ## 3. One rule for all five
#
# At stride $s$ a group has $s$ slots, and at dilation $d$ the taps are $d$ apart. They fall on
# slots $0, d, 2d, \ldots$ of the group, as far as it goes, and the rest are zero slots. For a
# filter with $T$ taps, and with $\lceil\ \rceil$ meaning "round up":
#
# | Quantity | Rule | For the last variant |
# |:--|:--|--:|
# | Taps that one window serves | $u = \lceil s / d \rceil$ | 1 |
# | Windows | $\lceil T / u \rceil$ | 3 |
# | Shift stride, to move on by $u$ taps | $u \times d$ | 2 |
#
# If the taps run out part-way through the last window, the rest of its group is zero slots too. A
# filter that needs only one window never shifts, so its shift stride is shown as 0.
#
# **Predict.** The picture opens at stride 2. At stride 4 and dilation 3, which slots of a group
# will hold taps, and what will the shift stride be? The tree can sum groups of 1, 2 or 4, but not
# 3. How might the engine run stride 3?

# %%
explore(
    lambda stride, dilation, taps: show(6, taps, stride, dilation),
    stride=Slider(range(1, 7), 2),
    dilation=Slider(range(1, 10), 1),
    taps=Slider(range(1, 8), 4),
)

# %% [markdown]
# **What happened.** At stride 4 and dilation 3 the taps fall on slots 0 and 3, and the shift stride
# is 6. Half of the TRF holds zeros.
#
# Stride 3 runs as stride 1: the engine computes every output, and drops two in three. Stride 6
# runs as stride 2 in the same way.
#
# Now try dilation 8. The shift stride cannot pass 7, so each tap gets a pop of its own and there
# is no shift reuse left. Every convolution runs, but some run badly, and the line under the
# figures says why.
#
# ### Exercise 2: a layout by hand
#
# A filter has 5 taps, stride 4 and dilation 2. Give three numbers: the windows, the shift stride,
# and the zero slots that one output meets, added up over all the windows.

# %%
layout = (3, 2 * 2, 3 * 4 - 5)  # SOLUTION

salab.check("stride.layout", layout)

# %% [markdown]
# ### Exercise 3: fill the TRF
#
# Return the weights as the TRF holds them: a list for each window, `stride` slots long. For the
# taps `[5, 6, 7]` at stride 2 and dilation 1, that is `[[5, 6], [7, 0]]`. The stride is 1, 2 or 4.


# %%
def trf_weights(taps, stride, dilation):
    # BEGIN SOLUTION
    served = -(-stride // dilation)  # u, rounded up
    windows = []
    for first in range(0, len(taps), served):
        group = [0] * stride
        for j, weight in enumerate(taps[first : first + served]):
            group[j * dilation] = weight
        windows.append(group)
    return windows
    # END SOLUTION


salab.check("stride.trf_weights", trf_weights)

# %% [markdown]
# ### Exercise 4: the share of slots used
#
# One pop serves `outputs` outputs of a filter with `taps` taps, in packets of 32 slots. Return the
# slot utilization over all its windows, from 0 to 1. For the last variant it is 14/32. The stride
# is 1, 2 or 4.


# %%
def slot_utilization(outputs, taps, stride, dilation):
    # BEGIN SOLUTION
    served = -(-stride // dilation)
    windows = -(-taps // served)
    return outputs * taps / (windows * 32)  # useful MACs over slots
    # END SOLUTION


salab.check("stride.slot_utilization", slot_utilization)

# %% [markdown]
# ## 4. Break it: a weight where a zero should be
#
# Here is the last variant built by hand, for one channel. The image is a disc with a square hole:
# 4 on the disc, and 0 elsewhere. The filter finds vertical edges. It gives a positive output where
# the values rise to the right, a negative one where they fall, and 0 in a flat area.

# %%
i, j = np.indices((31, 32))
disc, hole = np.hypot(i - 15, j - 15) < 12, np.maximum(abs(i - 15), abs(j - 15)) <= 3
image = 4 * (disc & ~hole)
edges = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])

a = salab.im2col(image[None, None], 3, strides=2, dilations=2)
right = (a @ edges.ravel()).reshape(14, 14)  # the correct output, by lab 01's method
fetched = [image[2 * y : 2 * y + 5 : 2] for y in range(14)]  # three rows for each output row

# %% [markdown]
# The explorer opens on the correct program, and lets you spoil it. It runs whatever you set, as
# hardware would. Its last line is what salab's own check would have said.
#
# **Predict.** If every zero slot holds a 1, will the errors be largest at the disc's edges or in
# its flat parts? What will a shift stride of 0 give? Will either mistake change the cycles?


# %%
def tampered(zero_slot, shift_stride, initial_shift):
    adapter = salab.StreamAdapter(
        seq_limits=(3, 3, 14),  # windows, filter rows, output rows
        shift_dim=0,
        pop_dim=1,
        shift_stride=shift_stride,
        initial_shift=initial_shift,
    )
    # For each filter row, window and lane: a weight, and the zero slot beside it.
    trf = [[[[weight, zero_slot]] for weight in filter_row] for filter_row in edges]
    meets = [[0, None], [2, None], [4, None]]  # for the check: the place each weight is meant for
    program = Program(adapter, trf, sum_dims=(0, 1), outputs=14, meets=meets)
    return against(program, fetched, image, right)


explore(
    tampered,
    zero_slot=Slider([-1, -0.25, 0, 0.25, 1], 0, "zero slots hold"),
    shift_stride=Slider(range(8), 2),
    initial_shift=Slider(range(-3, 5), 0),
)

# %% [markdown]
# **What happened.** With ones in the zero slots, each output also adds in nine pixels that no tap
# wanted. The whole disc shows through, and its flat parts are the most wrong.
#
# A wrong shift is subtler. At shift stride 0, all three taps meet the same pixel and cancel, so
# the output is blank. At 1 or 3 you get a believable picture of edges, from a filter with the
# wrong dilation. A wrong initial shift moves the picture sideways.
#
# Every run takes the same 196 cycles, so no timing would reveal the mistake. (There are only 126
# packets, but a lane drains just one output a cycle.)
#
# Even a correct zero is not a perfect mask. In floating point, zero times infinity is NaN ("not a
# number"). No tap of this filter reads the second element, and still it ruins an output.

# %%
x = np.array([1, np.inf, 1, 1, 1, 1, 1, 1, 1])
engine = salab.StreamEngine("bf16", feed_flits=2, interleave=1, lane_tiles=1)
print(engine.conv(x[None, None], np.ones((1, 1, 3)), strides=2, dilations=2).output.ravel())
# > [nan  3.  3.]

# %% [markdown]
# ## 5. Was it worth it?
#
# The adapter exists to fetch less than im2col. The chart compares four counts of bytes.
#
# | Bar | What is fetched |
# |:--|:--|
# | the input, once | Each pixel one time, for comparison. |
# | shift reuse | The pops that you have been watching. |
# | a pop for each window | The same packets, if the adapter could not shift. |
# | im2col | The matrix $A$ of lab 01, which we assume is already in memory. |
#
# For a fair test, im2col runs on the same lanes. Each packet holds 32 values from one row of $A$,
# and the tree adds all 32 products into one sum. There are no zero slots, but no shift reuse
# either.
#
# **Predict.** The chart opens on stride 2. At stride 1, a 3 × 3 filter makes im2col read each
# pixel about nine times. Will shifting cut the bytes by nine there? Which variant will gain the
# least?


# %%
def bytes_fetched(variant, lane_tiles):
    *shape, feed_flits = variant
    engine = salab.StreamEngine("bf16", feed_flits, interleave=1, lane_tiles=lane_tiles)
    return draw.traffic(engine, layer(*shape))


explore(bytes_fetched, variant=Choice(VARIANTS, (15, 4, 2, 1, 2)), lane_tiles=Choice([1, 3], 1))

# %% [markdown]
# **What happened.** At stride 1, im2col fetches 2.81 times as much, not nine. Shifting reuses a
# row across the three taps, but each of the three filter rows still has its own fetch. Both
# methods also fetch everything again for each of the three lane groups, until you set `lane_tiles`
# to 3.
#
# Stride shrinks the gain, because neighbouring outputs share fewer pixels. With stride 2 and
# dilation 2 it is 1.31 times, the least of the five. There the zero slots also waste half of the
# multipliers, and even with one lane tile im2col is the faster way: 10,584 cycles against 12,096.
# Shift reuse is at its best at stride 1, the commonest case.
#
# Fewer bytes mean fewer cycles only while the fetch is the limit. With three lane tiles, im2col is
# a little faster even at stride 1. What shifting still saves is the energy of those reads, and the
# memory for $A$.
#
# ### Exercise 5: bytes fetched, both ways
#
# A `bf16` layer has stride 1, `channels` input channels and one lane group. Its output is
# `outputs` × `outputs`, and its filter `taps` × `taps`. An input row fits in one pop, which
# fetches two whole flits however short the row is.
#
# Return a pair: the bytes fetched with shift reuse, and the bytes in im2col's $A$. On a short row,
# shifting can lose.


# %%
def fetched_bytes(outputs, taps, channels):
    # BEGIN SOLUTION
    pops = outputs * taps * channels  # output rows x filter rows x input channels
    m, k = outputs * outputs, channels * taps * taps
    return pops * 64, m * k * 2
    # END SOLUTION


salab.check("stride.fetched_bytes", fetched_bytes)

# %% [markdown]
# ## What to remember
#
# - Stride sets the size of the groups that the tree sums. Dilation sets where the taps fall in a
#   group. Together they set the shift stride.
# - A slot inside a group that is no tap needs a zero weight. It wastes a multiplier and TRF space.
# - A wrong weight or shift costs no time and gives a believable wrong image.
# - Shifting saves fetches along a row only, so it gains at most about the filter's width.
#
# To try a whole network, run `salab run data/resnet18.onnx --machine stream` in a terminal, from
# the course folder. Next, [lab 10](10_crossbars.ipynb) meets a machine whose weights never move at
# all.

# %%
salab.score("stride")

# %% [markdown]
# ## Sources
#
# - FuriosaAI, [2D Convolution](https://developer.furiosa.ai/furiosa-opt/book/computing-tensors/contraction-engine/2d-convolution.html),
#   in its book on programming the tensor contraction processor: the five variants and their
#   mappings.
