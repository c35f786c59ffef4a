# %% [markdown]
# # Lab 03: Registers and widths
#
# A Python integer grows as large as it needs to. A register is built once, with a fixed number of
# bits. One bit too many is paid for in every PE, and one too few gives wrong answers in silence.
# This lab sizes each register of lab 02's array, then runs the design in Verilog, a language in
# which real chips are written.
#
# **You will be able to** work out the width of a tag, a counter and an accumulator, predict what
# an overflow gives, and read a short Verilog module and its waveform.
#
# **Builds on** lab 02. You need not know Verilog. **Takes** about 75 minutes.

# %%
import numpy as np
from IPython.display import Markdown

import salab
from salab.systolic import VerilogArray
from salab.views import Choice, Slider, Toggle, explore
from salab.views import widths as draw
from salab.views.array import film
from salab.views.waveform import side_by_side

# %% [markdown]
# ## 1. What a few bits hold
#
# A register's **width** is its number of bits. Read as an **unsigned** number, three bits are worth
# 4, 2 and 1, so they hold 0 to 7. Operands can be negative, so they are **signed**. In **two's
# complement**, the usual way to do that, the top bit simply counts as negative: $-4$, 2 and 1.
#
# | Bits | `000` | `001` | `010` | `011` | `100` | `101` | `110` | `111` |
# |:--|:-:|:-:|:-:|:-:|:-:|:-:|:-:|:-:|
# | Unsigned | 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 |
# | Signed | 0 | 1 | 2 | 3 | −4 | −3 | −2 | −1 |
#
# So a signed operand of $W$ bits runs from $-2^{W-1}$ to $2^{W-1} - 1$. The range is lopsided:
# there is one more negative number than there are positive ones.
#
# ### Exercise 1: the range of one product
#
# Two signed 4-bit operands are multiplied. Give the least and the greatest possible product, as a
# pair.

# %%
product_range = (-8 * 7, -8 * -8)  # SOLUTION

salab.check("widths.product_range", product_range)

# %% [markdown]
# ## 2. The tag and the counter
#
# Besides its operands and its sum, a PE keeps a little bookkeeping.
#
# | Register | Says | Holds |
# |:--|:--|:--|
# | **valid** bit | that an operand is really there | 0 or 1 |
# | **k tag** | which term the operand belongs to | $0$ to $K - 1$ |
# | **job tag** | which matrix product it belongs to | a small serial number |
# | **term counter** | how many products are in the sum | $0$ to $K$ |
#
# The first three travel with each operand. The k tag is the tag of lab 02, and a **job** is one
# whole matrix product. The counter stays in its PE. When the last PE's counter reaches $K$, a
# signal called `done` goes high.
#
# **Predict.** The k tag and the counter look like the same thing. At $K = 3$ both take 2 bits. How
# many does each need at $K = 5$? Is there any $K$ at which they differ?

# %%
explore(draw.tag_and_counter, k=Slider(range(1, 18), 3, "K"))

# %% [markdown]
# **What happened.** At $K = 5$ both take 3 bits. They part at $K$ = 2, 4, 8 and 16, the powers of
# two. There the tags fill their bits exactly, and the counter needs a whole new bit for its one
# extra value.
#
# $$\text{tag} = \lceil \log_2 K \rceil \qquad \text{counter} = \lceil \log_2 (K + 1) \rceil$$
#
# The brackets mean "round up". Suppose that you made the counter only as wide as the tag. Tests at
# $K$ = 3, 5, 6 and 7 would pass. At $K = 8$ the counter would go from 7 back to 0, and `done` would
# never come.
#
# There is a second trap at $K = 1$. The only tag is 0, and the formula asks for $\log_2 1 = 0$
# bits. Verilog cannot declare a register with no bits, so a width must always be at least 1.
#
# ### Exercise 2: size the tag and the counter
#
# Return `(tag bits, counter bits)` for sums of `k` terms. Python's `x.bit_length()` gives the bits
# needed to hold `x` itself: 3 for 7, and 4 for 8.


# %%
def tag_and_counter(k):
    # BEGIN SOLUTION
    tag = max(1, (k - 1).bit_length())  # the largest tag is k - 1, which is 0 when k is 1
    counter = k.bit_length()  # the largest count is k
    return tag, counter
    # END SOLUTION


salab.check("widths.tag_and_counter", tag_and_counter)

# %% [markdown]
# ## 3. Break it: a narrow accumulator
#
# Call the accumulator's width $AW$ (one name, not $A$ times $W$). The greatest product of two
# $W$-bit operands is $(-2^{W-1})^2 = 2^{2W-2}$. In binary that is a 1 and $2W - 2$ zeros, and it
# needs a 0 on top to be read as positive.
#
# That makes $2W$ bits, so the array refuses any $AW$ below $2W$. Let us give it exactly that: 4-bit
# operands, and 8 bits for the sum.

# %%
narrow = salab.SystolicArray(1, 1, "os", operand_bits=4, accumulator_bits=8)
result = narrow.matmul([[7, 7, 7]], [[7], [7], [7]])

print("true sum:   ", 3 * 7 * 7)
print("accumulator:", result.output.item())
print("overflow:   ", result.overflow)
# > true sum:    147
# > accumulator: -109
# > overflow:    True

# %% [markdown]
# Three positive products gave a negative sum. Eight signed bits stop at 127. The adder did make
# the right pattern for 147, `10010011`, but that top bit is worth $-128$, so the pattern means
# $147 - 256 = -109$. This is **overflow**. The sum **wraps** round, like a clock's hand, from the
# top of its range to the bottom. The only trace is the **overflow flag**, a bit that is set when
# this happens and stays set.
#
# ### Exercise 3: wrap round
#
# Return what a signed register of `bits` bits holds when it is given `value`. The value may lie far
# outside its range, on either side.


# %%
def wrap(value, bits):
    # BEGIN SOLUTION
    pattern = value % 2**bits  # only the low bits are kept
    top_bit_is_set = pattern >= 2 ** (bits - 1)
    return pattern - 2**bits if top_bit_is_set else pattern
    # END SOLUTION


salab.check("widths.wrap", wrap)

# %% [markdown]
# How wide is wide enough? Stay with 4-bit operands.
#
# **Predict.** In the worst case every operand is $-8$, so every term adds 64. The picture opens on
# 4 terms, which fit in 10 bits. How many terms fit in 8 bits? How wide must the accumulator be for
# 8 terms? And for 16?

# %%
explore(
    draw.accumulator,
    operand_bits=Slider(range(2, 9), 4, "W"),
    accumulator_bits=Slider(range(4, 23), 10, "AW"),
    k=Slider(range(4, 33), 4, "K"),
    worst=Choice({"worst case": True, "random": False}, True, "operands"),
)

# %% [markdown]
# **What happened.** Only one term fits: the second makes 128. Eight terms need 11 bits, and sixteen
# need 12. Each doubling of $K$ costs one more bit, so long sums are cheap. ResNet-18's longest has
# 4,608 terms, and with 8-bit operands it is safe in 28 bits. That is why 8-bit multipliers usually
# come with 32-bit accumulators.
#
# Now switch to random operands. Their products partly cancel, and a width that is unsafe often
# gets through. Testing on typical data does not show that a register is wide enough.
#
# ### Exercise 4: the safe width
#
# Return the narrowest accumulator that can never overflow on `k` products of signed `w`-bit
# operands. Start from the greatest possible sum, and test your answer in the explorer.


# %%
def safe_width(w, k):
    # BEGIN SOLUTION
    greatest = k * 2 ** (2 * w - 2)  # the least sum is nearer to zero, so it fits too
    return greatest.bit_length() + 1  # and one bit for the sign
    # END SOLUTION


salab.check("widths.safe_width", safe_width)

# %% [markdown]
# ### Exercise 5: when the weights are known (scored)
#
# A chip built for one trained network knows its weights, and few are the worst possible. You get a
# list of `weights`. Each will be multiplied by its own activation, which can be any signed `w`-bit
# number. Return an $AW$, at least $2W$, at which the sum cannot overflow.
#
# This one is **scored**: an unsafe width earns nothing, and a safe one is compared with the
# narrowest possible.


# %%
def narrowest(weights, w):
    # BEGIN SOLUTION
    low, high = -(2 ** (w - 1)), 2 ** (w - 1) - 1
    greatest = sum(max(low * x, high * x) for x in weights)  # the worst activation for each
    least = sum(min(low * x, high * x) for x in weights)
    aw = 2 * w
    while least < -(2 ** (aw - 1)) or greatest > 2 ** (aw - 1) - 1:
        aw += 1
    return aw
    # END SOLUTION


salab.check("widths.narrowest", narrowest)

# %% [markdown]
# ## 4. What the tags buy
#
# A correct array never needs its tags: the skew alone brings the right pairs together. They are
# there for the day when something else is wrong. A PE that holds two valid operands compares their
# tags, and sets a signal called `mismatch` if they differ.
#
# **Predict.** The skew is off in this 3 × 3 array, as in lab 02, and a PE that notices is marked ✗.
# How many notice on edge 1? Will the tags still catch the fault at $K = 1$?


# %%
def three_by_three(k, skew):
    rng = np.random.default_rng(3)
    a, b = rng.integers(1, 6, (3, k)), rng.integers(1, 6, (k, 3))
    return salab.SystolicArray(3, 3, "os", "sequential").trace(a, b, skew=skew, check=False)


explore(
    lambda skew, k: film(three_by_three(k, skew), names=True, poster=0),
    skew=Toggle(False, "skew"),
    k=Slider(range(1, 5), 3, "K"),
)

# %% [markdown]
# **What happened.** On edge 1, PE(0, 1) holds `A00` and `B11`, whose k tags are 0 and 1. PE(1, 0)
# objects on the same edge. The PEs on the diagonal never do, because their pairs really are right.
#
# At $K = 1$ the tags catch nothing. Off the diagonal the two operands pass through on different
# edges, so there is never a pair to compare. Those PEs' term counters stay at 0, and that is what
# gives the fault away. Here is what the array reports in each case.

# %%
for k in (3, 1):
    print(f"K = {k}:", three_by_three(k, skew=False).fault)
# > K = 3: In PE(0, 1) on edge 1, A(0, 0) meets B(1, 1), and their tags differ.
# > K = 1: In PE(2, 0) on edge 5, a sum is due to leave without all of its terms.

# %% [markdown]
# ## 5. The same array in Verilog
#
# So far you have trusted salab's Python model. Chips are made from a **hardware description
# language**, such as **Verilog**, which tools turn into circuits. Here is the whole PE. Read it
# with this key, starting from the `always` block.
#
# | Verilog | Means |
# |:--|:--|
# | `module`, `input`, `output` | a part, and the signals that enter and leave it |
# | `parameter K` | a size, fixed when the chip is built |
# | `reg [7:0] x` | a register with bits 7 down to 0 |
# | `wire`, `assign` | logic with no memory, which follows its inputs at once |
# | `always @(posedge clock)` | on every edge |
# | `x <= y` | `x` takes the value that `y` had *before* the edge |
# | `{x, y}` and `x[3:0]` | bits joined together, and bits picked out |
# | `begin` … `end` | a block, which Python would indent |
# | `&&`, `1'b1`, `$signed(x)` | `and`; a 1 that is one bit wide; `x` read as two's complement |
# | `c ? x : y` | `x` if `c`, and otherwise `y` |
# | `$clog2(K)` | $\lceil \log_2 K \rceil$ |

# %%
Markdown("```verilog\n" + VerilogArray.source("pe") + "```")

# %% [markdown]
# You have met most of it already.
#
# - `KW` and `CW` are section 2's widths, and `terms` is the term counter.
# - An operand, its tags and its valid bit travel as one **link** of `LW` bits. So `left[LW-1]` is
#   the valid bit, and `left[W-1:0]` the value.
# - `exact` is the new sum, one bit wider than the accumulator. If its top two bits differ, the sum
#   does not fit, and `overflow` is set.
# - `clear` empties the PE between jobs.
#
# The grid, in `VerilogArray.source("grid")`, wires $N \times N$ of these together.
#
# ### Exercise 6: from Verilog to Python
#
# Translate the `always` block for two of its registers: return `(total, terms)` after the edge.
# `total` is the Verilog's `sum`, and `left` and `above` are each a pair `(valid, value)`. Ignore
# overflow.


# %%
def pe_edge(total, terms, left, above, clear, advance):
    # BEGIN SOLUTION
    (a_valid, a), (b_valid, b) = left, above
    if clear:  # tested first, so it works during a pause too
        return 0, 0
    if advance and a_valid and b_valid:
        return total + a * b, terms + 1
    return total, terms  # a register that is not assigned keeps its value
    # END SOLUTION


salab.check("widths.pe_edge", pe_edge)

# %% [markdown]
# ## 6. Do they agree?
#
# The next cell compiles that Verilog and runs it in **Icarus Verilog**, a free simulator. If you do
# not have Icarus, the cell says how to get it, and draws the model alone.
#
# The picture is a **waveform**: time runs to the right, with a lane for each signal. A one-bit
# signal is a line, high or low. A wider one is a box with its value. It shows the last PE, with
# the model's lane above the Verilog's.
#
# **Predict.** With $N = 2$ and $K = 3$, `done` rises on edge 4. When will it rise with $K = 4$ and
# one pause? If you then narrow $AW$ until the sum overflows, will the two disagree?


# %%
def compare(n, k, pauses, aw, late):
    rng = np.random.default_rng(1)
    a, b = rng.integers(-8, -4, (n, k)), rng.integers(-8, -4, (k, n))
    array = VerilogArray(n, k, operand_bits=4, accumulator_bits=aw)
    return side_by_side(array, a, b, range(k // 2, k // 2 + pauses), late)


explore(
    compare,
    n=Slider(range(1, 4), 2, "N"),
    k=Slider(range(1, 6), 3, "K"),
    pauses=Slider(range(3), 0),
    aw=Slider(range(8, 11), 10, "AW"),
    late=Toggle(False, "start the model one edge late"),
)

# %% [markdown]
# **What happened.** `done` rises on edge 6, so after $K + 2N - 2 + P = 7$ edges, just as lab 02
# counted. (The picture has one more, on which the last sum is read.) Nothing in the Verilog knows
# that formula. It comes out of the wiring.
#
# The two agree on every register, and at $AW = 8$ they wrap to the same wrong sum.
#
# A comparison proves little unless it can fail. Start the model one edge late: the final sums are
# the same, so a test of results alone would pass, but this one objects at once. Hardware teams
# check a design against a model edge by edge for that reason.
#
# To explore further in a viewer such as GTKWave, save every signal with
# `VerilogArray(n, k).trace(a, b, vcd="array.vcd")`.
#
# ## What to remember
#
# - Size a register from the most extreme value that it must hold, not from typical data.
# - The k tag holds 0 to $K - 1$ and the counter 0 to $K$. Their widths part at powers of two.
# - One product takes $2W$ bits, and each doubling of $K$ adds one more. Too few, and the sum wraps.
# - Tags and counters turn a silent wrong answer into an error with a place and a time.
#
# Next, [lab 04](04_dataflows.ipynb) asks whether it should be the sums that stay put.

# %%
salab.score("widths")

# %% [markdown]
# ## Sources
#
# - The signals, the widths of the tag and the counter, and the rule $AW \ge 2W$ are published in
#   [Systolic Arrays Explained](https://systolic-arrays-explained.vercel.app). The Verilog is
#   salab's own.
# - [Icarus Verilog](https://github.com/steveicarus/iverilog), the simulator.
