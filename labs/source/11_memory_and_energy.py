# %% [markdown]
# # Lab 11: Memory and energy
#
# So far, we have counted cycles as if every operand were ready when the array wanted it. On a real
# chip it must come from memory, which is slow and takes more energy than the arithmetic. This lab
# asks what limits three real networks, and finds three different answers.
#
# **You will be able to** say whether arithmetic or memory limits a layer, explain why some networks
# leave a large array idle, and work out what a batch and a buffer buy in time and in energy.
#
# **Builds on** labs 04 to 06. **Takes** about 80 minutes.

# %%
import math

import salab
from salab.analysis import EnergyTable
from salab.views import Choice, Slider, explore
from salab.views import memory as draw

# %% [markdown]
# ## 1. Two speeds
#
# A network's tensors live in **DRAM**, a large memory outside the chip. A link brings them into
# the **buffer**, a small memory beside the array. The link's **bandwidth** is the number of bytes
# that it moves in a cycle, and what crosses it is **off-chip traffic**. In this lab each value
# takes one byte.
#
# At best, $A$ and $B$ come in once and the result goes out once: $MK + KN + MN$ bytes. The link
# works while the array does, so the slower of the two sets the time:
#
# $$\text{cycles} = \max\left(\text{array's cycles},\;
# \left\lceil \frac{\text{bytes}}{\text{bandwidth}} \right\rceil\right)$$
#
# Take lab 05's dense layer, with $M = 1$, $K = 288$ and $N = 10$, which needs 585 cycles on an
# 8 × 8 array. It moves 288 + 2,880 + 10 = 3,178 bytes. At 4 bytes a cycle that takes 795 cycles, so
# the array waits for 210. Those are **stalls**, the pauses of lab 02. A layer that stalls is
# **memory-bound**, and one that does not is **compute-bound**.

# %%
memory = salab.Memory(bandwidth=4)
cost = memory.cost(salab.SystolicArray(8, 8), salab.Gemm(m=1, k=288, n=10))
print(cost.offchip_bytes, "bytes,", cost.stall_cycles, "stalls, bound by", cost.bound)
# > 3178 bytes, 210 stalls, bound by memory

# %% [markdown]
# The array's cycles are exact. The memory figures are salab's own estimate, which leaves out DRAM's
# delays and the vector unit's traffic. A convolution moves its image, not the larger $A$, since
# im2col happens on the chip. Unless we say otherwise, the array is weight-stationary and
# back-to-back.
#
# ### Exercise 1: stalls by hand
#
# A plain matrix product with $M = 36$, $K = 27$ and $N = 8$ takes 161 cycles on the same array.
# With the same link, how many bytes move, and how many cycles are stalls? Give the pair.

# %%
by_hand = (36 * 27 + 27 * 8 + 36 * 8, 1476 // 4 - 161)  # SOLUTION

salab.check("memory.by_hand", by_hand)

# %% [markdown]
# ## 2. The roofline
#
# A layer's **arithmetic intensity** $I$ is its MACs for each off-chip byte. It tells you how much
# work one byte can feed. The link can feed $I \times \text{bandwidth}$ MACs a cycle, and the array
# can do one in each PE, so
#
# $$\text{MACs a cycle} \le \min(\text{PEs},\; I \times \text{bandwidth}).$$
#
# Plotted against $I$, this limit is a slope and then a flat top: the **roofline**. Its corner is
# the **ridge**, at $I = \text{PEs} / \text{bandwidth}$.
#
# Our dense layer does 2,880 MACs for 3,178 bytes, so $I = 0.9$. At 4 bytes a cycle, the link feeds
# only 3.6 of the 64 PEs. To feed them all, the layer would need $I = 16$, the ridge.
#
# ResNet-18 and MobileNetV2 classify images. Our third network is one block of a language model,
# which has two jobs. **Prefill** reads a prompt of 256 **tokens** (pieces of words) at once.
# **Decode** then makes the reply, one token at a time.
#
# Each point below is a layer, on axes that rise by factors of ten. The bars split the time into
# useful work, time lost to idle PEs, and stalls. **Fully connected** is another name for dense.
#
# **Predict.** MobileNetV2 has a sixth of ResNet-18's MACs. Which will finish first on this 32 × 32
# array? And how much faster will ResNet-18 run on 128 × 128, with 16 times the PEs?


# %%
def limits(model, rows, cols, bandwidth):
    report = draw.network(model).cost(salab.SystolicArray(rows, cols))
    return draw.limits(salab.Memory(bandwidth=bandwidth).apply(report))


explore(
    limits,
    model=Choice(draw.MODELS, "resnet18.onnx"),
    rows=Slider([8, 16, 32, 64, 128], 32),
    cols=Slider([8, 16, 32, 64, 128], 32, "columns"),
    bandwidth=Slider([2, 4, 8, 16, 32, 64, 128, 256], 16, "bytes a cycle"),
)

# %% [markdown]
# **What happened.** ResNet-18 finishes first, in 2.1 million cycles against 3.2 million. Most of
# its layers touch the flat roof. But a larger array moves the ridge to the right, until the layers
# lie on the slope: 16 times the PEs make it only 2.0 times as fast.
#
# Many of MobileNetV2's points hang far *below* the roof, where more bandwidth does not help. The
# bars name the culprit. A **depthwise** convolution gives each channel one filter of its own, so
# it is many tiny products with $K = 9$ and $N = 1$. Each holds nine weights in one column: 9 busy
# PEs out of 1,024. These layers have 7% of the MACs and take 72% of the cycles.
#
# ### Exercise 2: the height of the roof
#
# Return the most MACs a cycle that the roofline allows for one product, if each matrix moves once.
# Do not round.


# %%
def roof(m, k, n, pes, bandwidth):
    # BEGIN SOLUTION
    intensity = m * k * n / (m * k + k * n + m * n)
    return min(pes, intensity * bandwidth)
    # END SOLUTION


salab.check("memory.roof", roof)

# %% [markdown]
# ### Exercise 3: a starved array
#
# A depthwise layer has `taps` weights in each filter, so $K$ = `taps` and $N = 1$. Return its
# utilization, MACs ÷ (PEs × cycles), on a weight-stationary array of `rows` × `cols`. Take $M$ to
# be so large that loading and draining do not count. The filter may need several tiles.


# %%
def depthwise(taps, rows, cols):
    # BEGIN SOLUTION
    tiles = math.ceil(taps / rows)  # each has the whole array to itself for M cycles
    return taps / (tiles * rows * cols)
    # END SOLUTION


salab.check("memory.depthwise", depthwise)

# %% [markdown]
# ## 3. What a batch buys
#
# Decode starves the array in two ways. With one token, $M = 1$, so each weight is fetched for a
# single MAC and $I$ is just under 1. Each tile also takes 32 cycles to load, to be used for one.
# Even with an endless link, one PE in 32 would be busy.
#
# A server has many users, and can decode a token for each of them together, as a batch. That raises
# **throughput**, the tokens made in a cycle. But watch **latency** too, the time that each user
# waits for a token. The work is of two kinds:
#
# - Fully connected layers multiply each new token by the model's weights.
# - **Attention** multiplies it by the **KV cache** ("keys and values"), the vectors that were
#   stored for that user's earlier tokens.
#
# **Predict.** The curve shows that a batch helps less and less. Which of the two kinds of work is
# to blame? Will each of 256 users wait nearer 2, 20 or 200 times as long as one user alone?


# %%
def decoding(batch, side, bandwidth):
    array, memory = salab.SystolicArray(side, side), salab.Memory(bandwidth=bandwidth)
    return draw.batching("decoder_decode.onnx", array, memory, batch)


explore(
    decoding,
    batch=Slider([1, 2, 4, 8, 16, 32, 64, 128, 256], 1),
    side=Slider([8, 16, 32, 64, 128], 32, "array side"),
    bandwidth=Slider([2, 4, 8, 16, 32, 64, 128, 256], 16, "bytes a cycle"),
)

# %% [markdown]
# **What happened.** A batch of 256 makes tokens only 14 times as fast. Users share the weights, so
# the batch becomes $M$, and the fully connected bar shrinks until nothing but useful work is left.
# The attention bar never shrinks, because every user has a different cache, so those products keep
# $M = 1$.
#
# At first the batch is nearly free: a second user adds 6% to the latency. With 256 users, each
# waits 18 times as long.
#
# ### Exercise 4: enough of a batch
#
# A larger batch moves a fully connected layer to the right on the roofline. Return the smallest $M$
# at which an $M \times K \times N$ product has an intensity of at least `ridge`. Each matrix moves
# once, and there is always such an $M$. A loop is fine.


# %%
def smallest_batch(k, n, ridge):
    # BEGIN SOLUTION
    m = 1
    while m * k * n < ridge * (m * k + k * n + m * n):
        m += 1
    return m
    # END SOLUTION


salab.check("memory.smallest_batch", smallest_batch)

# %% [markdown]
# ## 4. Break it: a buffer that is too small
#
# We have assumed that each tensor moves once. That needs a buffer that can keep a value until a
# later tile wants it again. Try batching ResNet-18 with a real buffer, of 256 KiB (a KiB is 1,024
# bytes).

# %%
for name, buffer in (("no limit", None), ("256 KiB", 256 * 1024)):
    for batch in (1, 16):
        report = draw.network("resnet18.onnx", batch).cost(salab.SystolicArray(32, 32))
        moved = salab.Memory(buffer).apply(report).total["offchip_bytes"]
        print(f"{name}, batch {batch}: {moved / batch / 1e6:.1f} million bytes an image")
# > no limit, batch 1: 16.3 million bytes an image
# > no limit, batch 16: 5.4 million bytes an image
# > 256 KiB, batch 1: 18.9 million bytes an image
# > 256 KiB, batch 16: 49.7 million bytes an image

# %% [markdown]
# With no limit, sharing the weights cuts an image's traffic to a third. With 256 KiB, the batch
# more than doubles it. Why?
#
# Each `ws` tile leaves partial sums for the next tile to add to: $M$ of them for each column of the
# array. Values that the very next tile needs again are the **strip**. An early layer has
# $M = 3{,}136$, so its strip on 32 columns is 98 KiB, which fits. At batch 16 it is 1,568 KiB. A
# partial sum that does not fit **spills**: it goes out to DRAM after one tile, and comes back for
# the next.
#
# Each dataflow has its own strip. In salab's model the buffer holds one tile first, then the strip,
# and then what it can of the operand that is **reread**. Whatever is not kept crosses the link each
# time that it is needed.
#
# | Dataflow | Moves once | The strip | Reread |
# |:--|:--|:--|:--|
# | `ws` | $B$ | partial sums, $M$ × columns | $A$, $\lceil N / \text{columns} \rceil$ times |
# | `os` | the result | part of $A$, rows × $K$ | $B$, $\lceil M / \text{rows} \rceil$ times |
# | `is` | $A$ | partial sums, $N$ × columns | $B$, $\lceil M / \text{columns} \rceil$ times |
#
# **Predict.** Most of ResNet-18's bytes are weights. With 256 KiB and batch 1, `ws` moves the
# fewest bytes. Which dataflow will move the most at batch 16?


# %%
def buffers(model, buffer, batch):
    return draw.traffic(draw.network(model, batch), salab.SystolicArray(32, 32), buffer)


explore(
    buffers,
    model=Choice(draw.MODELS, "resnet18.onnx"),
    buffer=Slider(draw.BUFFERS, 256 * 1024),
    batch=Slider([1, 2, 4, 8, 16], 1),
)

# %% [markdown]
# **What happened.** At batch 1 and 256 KiB, `ws` is close to the minimum, while the other two fetch
# weights again and again. At batch 16 it is the worst: its strip grows in step with $M$, and
# spills. A compiler would cure this by cutting the batch into pieces that fit.
#
# Now choose decode at batch 1. Its curves are flat from 8 KiB up. A buffer helps only with values
# that are used again, and decode uses each weight once.
#
# ### Exercise 5: count the spills
#
# A `ws` array with `rows` rows runs an $M \times K \times N$ product. The buffer has room for the
# partial sums of `kept` rows of the result, which may be more than all $M$. The other rows spill
# between one tile of $K$ and the next.
#
# Return the off-chip bytes of all sums, finished results included. With $M = 3$, $N = 1$, two tiles
# and `kept=2`, one sum goes out and back, and three results go out: 5 bytes.


# %%
def sum_traffic(m, k, n, rows, kept):
    # BEGIN SOLUTION
    gaps = math.ceil(k / rows) - 1  # between one tile of K and the next
    spilling = max(0, m - kept) * n
    return m * n + 2 * gaps * spilling  # each spill is a write and a read
    # END SOLUTION


salab.check("memory.sum_traffic", sum_traffic)

# %% [markdown]
# ## 5. Where the energy goes
#
# Energy is a count of events times a price for each. The farther a value travels, the more it
# costs. Chen, Emer and Sze published these prices for one chip technology, as multiples of one MAC:
#
# | MAC | A PE's register | A hop, from PE to PE | Buffer | DRAM |
# |:-:|:-:|:-:|:-:|:-:|
# | 1 | 1 | 2 | 6 | 200 |
#
# **Predict.** The picture opens at batch 1, where decode spends by far the most for each MAC. Which
# will save it more: a batch of 16, the largest buffer, or DRAM at half the price?


# %%
def spending(batch, buffer, dataflow, dram):
    array = salab.SystolicArray(32, 32, dataflow)
    memory = salab.Memory(buffer, energy=EnergyTable(dram=dram))
    networks = {name: draw.network(file, batch) for name, file in draw.MODELS.items()}
    return draw.spending({name: memory.apply(each.cost(array)) for name, each in networks.items()})


explore(
    spending,
    batch=Slider([1, 2, 4, 8, 16, 32, 64], 1),
    buffer=Slider(draw.BUFFERS, 256 * 1024),
    dram=Slider([25, 50, 100, 200, 400], 200, "price of DRAM"),
    dataflow=Choice(["ws", "os", "is"], "ws"),
)

# %% [markdown]
# **What happened.** ResNet-18 spends 9.9 for each MAC, so the arithmetic is a tenth of the bill.
# The rest is movement, and most of it is the cheap kind inside the array. That is why systolic
# arrays exist: with no reuse, fetching two operands from DRAM would cost 400 for each MAC.
#
# Decode has no reuse of its weights, so it pays for one of those two fetches. It spends 263 for
# each MAC, of which 201 is DRAM, and the arithmetic is under 1%. A larger buffer saves nothing, and
# DRAM at half the price leaves 162. A batch of 16 brings it down to 36. A byte costs 200 and feeds
# $I$ MACs, so DRAM costs $200 / I$ for each MAC. Intensity decides the energy as well as the speed.
#
# ### Exercise 6: the intensity that it takes
#
# A chip spends 8 units for each MAC on everything inside it, and 200 for each off-chip byte. At
# what intensity does DRAM take exactly *one fifth* of all the energy?

# %%
needed_intensity = 200 / (8 / 4)  # SOLUTION

salab.check("memory.needed_intensity", needed_intensity)

# %% [markdown]
# ## What to remember
#
# - On the flat roof, like most of ResNet-18, a layer needs more PEs.
# - On the slope, like decode, it needs more bandwidth or more reuse.
# - Below the roof, like MobileNetV2's depthwise layers, its shape does not fill the array.
# - A batch shares weights but not the KV cache. It trades latency for throughput, and needs buffer.
# - Fetching a value costs far more than multiplying it.
#
# Next, in [lab 12](12_design_an_accelerator.ipynb), you spend a budget on a design of your own.

# %%
salab.score("memory")

# %% [markdown]
# ## Sources
#
# - S. Williams, A. Waterman and D. Patterson, "Roofline: An Insightful Visual Performance Model
#   for Multicore Architectures", Communications of the ACM: further reading.
# - Y.-H. Chen, J. Emer and V. Sze, "Eyeriss: A Spatial Architecture for Energy-Efficient Dataflow
#   for Convolutional Neural Networks", ISCA 2016: the energy prices.
