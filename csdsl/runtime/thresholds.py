"""Speed switches: the sizes at which another algorithm, or another amount of effort, takes over.

No proof rests on any of them; a tolerance that one does rest on stands beside its proof. Each switch names the
trial in examples/benchmarks/switch_trials that times it on and off. Read one as `thresholds.NAME`, so that a
trial or a test can change it for all its users at once.
"""

# --- Threads ---

# A pass over an array takes one more thread for each this many entries. Benchmark: threaded passes.
ENTRIES_PER_THREAD = 3 << 17

# --- Reading tables ---

# In a text file with more columns than this, pandas reads NA as a gap in each column of numbers, so that none
# is parsed a second time. Benchmark: wide table.
WIDE_TABLE_COLUMNS = 30
# A text file is parsed in pieces of at least this many lines, on several cores. Benchmark: text in pieces.
TEXT_PIECE_LINES = 250_000
# The text of a file with up to this many rows stays in memory. A longer file is read again if the spelling of
# its numbers is needed. Benchmark: text read again.
KEPT_TEXT_LINES = 1_000_000
# With more places than this for each site, a raster finds the nearest site of most. Benchmark: snapping raster.
RASTER_PLACES_PER_TARGET = 200
# With more times than this for each hour that they span, a zone's offsets are looked up by the hour.
# Benchmark: hourly offsets.
TIMES_PER_HOURLY_OFFSET = 100

# --- From a phenomenon to its covariance ---

# Up to this many sites, `diffusion` is stored as one matrix. Each of its rows takes two dozen sparse solves,
# so this is higher than for other kernels. Benchmark: stored diffusion.
DENSE_DIFFUSION_SITES = 4_000
# Up to this many sites, a given matrix is factorized whole to show that it is a covariance. Beyond, only
# samples of it are. Benchmark: sampled matrix check.
VERIFIED_MATRIX_SITES = 3_000
# Beyond this many readings from before the first slot, those that are only slightly correlated with it are
# left out too. Benchmark: many earlier readings.
MANY_EARLIER_READINGS = 3_000
# Estimates come from a Kalman smoother if that takes so many times less work. Benchmark: smoother.
SMOOTHER_SAVING = 1
# A connected network of up to this many nodes is embedded from the distances between all of them. Beyond, only
# those to some landmarks count. Benchmark: landmarks.
FULLY_EMBEDDED_NODES = 1_000
# Up to this many mean parameters, fusion follows its path to a tight tolerance. Beyond, the tolerance is loose,
# and a Gaussian takes its Jacobian products in single precision. Benchmark: loose fusion.
PRECISE_FUSION_PARAMETERS = 2_000

# --- Storing a covariance ---

# Up to this many points, a sum, product or multiple of covariances is stored as one matrix.
# Benchmark: dense sums.
DENSIFY_POINTS = 2_000
# Up to this many points, a Gaussian utility computes its kernel's entries once and stores them.
# Benchmark: stored kernel.
CACHED_KERNEL_POINTS = 3_000
# A block of a low-rank covariance with more than this share of its points is gathered from a transposed copy of
# the factor. Benchmark: transposed factor.
TRANSPOSED_FACTOR_SHARE = 1 / 8
# From this many matrices on, triangular factors are inverted by batched products and not one by one.
# Benchmark: batched inverse.
BATCHED_INVERSE_MATRICES = 2

# --- Large maps ---

# Up to this many sites, the search multiplies by the whole matrix, which takes up to 0.6 GB in tiles. Beyond,
# it sparsifies a stationary kernel, and stores no other. Benchmark: sparsified map.
DENSE_SEARCH_SITES = 12_000
# Close sites are merged until at most this many cells are left, whose whole matrix is then stored,
# or until a cell has at most this many others within the cutoff distance. Benchmark: merged sites.
COARSE_CELLS = 6_000
COARSE_NEIGHBOURS = 1_000

# --- Products with a stored matrix ---

# The side of a tile, in points. A tile stays in the processor's second cache, and a strip of them in its third.
# Benchmark: tiles.
TILE_SIDE = 320
# A product with the tiles uses two threads above this many multiplications. Benchmark: threaded tiles.
THREADED_TILE_PRODUCTS = 10_000_000
# Up to this many vectors are multiplied by a tile one by one, which spares packing it for a matrix product.
# Benchmark: separate tile vectors.
SEPARATE_TILE_VECTORS = 4
# If at most this share of the sites has demand, only their rows are stored. Benchmark: few targets.
FEW_TARGETS_SHARE = 0.3
# If more than this share of the sites has known readings, a search stores the posterior itself.
# Benchmark: stored posterior.
WELL_KNOWN_SHARE = 0.1

# --- Sums of cached rows ---

# The matrix that selects rows is sparse if it has this many cells for each weight. Benchmark: sparse selector.
SPARSE_SELECTOR_RATIO = 10
# The same for the few sums that are taken one by one. Benchmark: sparse separate sums.
SEPARATE_SPARSE_RATIO = 2.5
# Up to this many sums of rows are taken one by one, which spares packing the table for a matrix product.
# Benchmark: separate row sums.
SEPARATE_ROW_SUMS = 2
# If more than this many rows are missing at once, from a matrix of at most this many points, all its rows are
# computed. Benchmark: all rows at once.
FETCH_ALL_ROWS = 16
FETCH_ALL_POINTS = 1_200

# --- The search ---

# A step that touches more than this many entries, over all scenarios, is taken in single precision.
# Benchmark: mixed precision, single precision.
SINGLE_PRECISION_ENTRIES = 1_000
# In an approximate search, a row is left out of a sum if its weight is below this share of the largest, times the
# ratio of the noise's standard deviation to the field's. Benchmark: pruned weights.
PRUNED_WEIGHT_SHARE = 0.02
# In a single scenario, that is done only past this many readings. Benchmark: pruned long plans.
PRUNED_READINGS = 110
# A slot ignores readings in earlier slots whose correlation with it is at most this. Benchmark: horizon.
HORIZON_CORRELATION = 0.05
# Above this many points, greedy picks in batches, which share each pass over the matrix. Benchmark: batches.
BATCHED_POINTS = 3_000

# If more than this share of the outcomes is asked for, the mean gains of all are computed and kept.
# Benchmark: all gains.
ALL_GAINS_SHARE = 0.25
# If more than this share of the columns is asked for, gains are computed in place for all, and picked afterwards.
# Benchmark: all columns.
ALL_COLUMNS_SHARE = 0.5

# The parts of a `worst` share one posterior if their targets' rows of the covariance have at most this many entries.
# Benchmark: joint districts.
JOINT_DISTRICT_ENTRIES = 4e7

# From this many readings on, a value may be computed by a Kalman filter. Benchmark: filtered value.
FILTERED_READINGS = 60
# In a Markov field, a scenario is scored on one span of slots if that takes so many times less work.
# Benchmark: spans.
SPAN_SAVING = 3
# Moving sensors that read all day are searched by their reach if an exact step would touch more than this many
# entries in each scenario. Benchmark: search by reach.
REACH_STEP_COST = 2e5
# With slots, a search goes by a stand-in, where one applies, if an exact step would touch more than this many entries
# in each scenario. Benchmarks: static stand-in, overlaps.
STAND_IN_STEP_COST = 5e4
# From so many slots on, stand-ins also apply after known readings of a Markov field, and the information gain of
# steady sensors is a sum of static problems. Benchmark: known readings.
FILTERED_SLOTS = 12
# Overlaps of pairs stand in only while the most probes, each with the best first gain, would gain at most this many
# times the range. Benchmark: dense overlaps.
OVERLAP_GAIN = 1.2
# Past this many probes times slots, exact steps would take minutes, and overlaps stand in for denser plans too.
# Benchmark: overlaps of long plans.
LONG_OVERLAP_STEPS = 1e6

# --- Certificates. Work is in array entries, of which a core passes over about a thousand million in a second ---

# What a certificate may take beside the work of the rest of the solve. Benchmark: least bound work.
LEAST_BOUND_WORK = 2e8
# What it may take under `certify = true`. Benchmark: thorough bound work.
THOROUGH_BOUND_WORK = 1.2e11

# --- Expectations, figures and facility location ---

# Asked about more than this share of the candidates, an expectation computes the gains of all outcomes, and
# does not sort out which of them it needs. Benchmark: all outcomes.
ALL_OUTCOMES_SHARE = 0.25

# The work that one map or curve of a report may take, in kernel entries; a core computes about this many in a
# second. Past it, a figure gets fewer scenarios or steps, or is left out. Benchmark: figure work.
FIGURE_WORK = 5e7

# A stored table of at least this many scores is screened: bounds from a 16-bit copy rule out most candidates
# before their rows are read. Benchmark: screening.
SCREENED_SCORES = 1 << 19

# Facility location updates all rows' gains from the targets whose best score has changed, and does not read the
# rows, if that reads fewer scores. A score read by column counts as this many. Benchmark: changed targets.
COLUMN_READ_COST = 3
# Asked for more than this share of the rows, it reads them all, so that later steps can update their gains.
# Benchmark: changed targets.
ALL_SCORE_ROWS_SHARE = 0.5

# With `certify = auto`, facility location gives no bound of its own on more scores than this.
# Benchmark: score bounds.
CHEAP_BOUND_SCORES = 2e8
# With `certify = auto`, it gives one bound in place of four if a step costs at least this many array entries.
# Benchmark: bound levels.
ONE_BOUND_STEP_COST = 1e6

# --- Valuing and validating moving sensors. Work is in kernel entries, as for a figure ---

# Past this work, a value stops as soon as its interval is within `epsilon`. Benchmark: early stop.
VALUE_WORK = 6e7
# Unless `epsilon` is given, the model's own value of drive-by readings takes this much. Benchmark: drive-by value.
DRIVE_BY_VALUE_WORK = 3e7
# Validation on days takes fewer folds and fewer random plans if it would take more. Benchmark: validation work.
VALIDATION_WORK = 6e7

# --- The solvers ---

# HiGHS presolves programs of up to this many variables. Its time grows with the square of the longest row,
# and a count holds every variable. Benchmark: presolve.
HIGHS_PRESOLVE_MAX_VARIABLES = 3_000

# Whether programs of Benders cuts go without HiGHS's strong branching, restarts and dearer heuristics.
# Benchmark: plain branching.
BENDERS_PLAIN_BRANCHING = True

# Past this many candidates, the integer program that completes a plan sees only a shortlist of them.
# Benchmark: completion shortlist.
COMPLETION_MAX_CANDIDATES = 800

# Lazy greedy renews this many stale gains in its first call to the objective, and this many in its second.
# Each later call takes twice the last. Benchmark: lazy batches.
LAZY_FIRST_BATCH = 8
LAZY_SECOND_BATCH = 32

# With more stale gains than this still in the running, lazy greedy first asks for cheap bounds on them.
# Benchmark: lazy screening.
LAZY_SCREENING_MIN_RIVALS = 64

# Past this many candidates, a long search without a guarantee picks in rounds from shortlists. Benchmark: shortlists.
SHORTLISTED_CANDIDATES = 100_000

# With prices, greedy runs under all three scoring rules if one pass touches fewer array entries than this.
# Benchmark: all scoring rules.
GREEDY_ALL_RULES_MAX_ENTRIES = 3e6

# `search = fast` takes no more scenarios than keep one step within this many array entries.
# Benchmark: fast scenarios.
FAST_SEARCH_MAX_ENTRIES = 1.5e6
# It takes fewer still for a long plan whose earlier probes add more than this to a step. Benchmark: few scenarios.
FEW_SCENARIOS_HISTORY_COST = 1e5

# A problem is solved by valuing all its plans if that touches at most this many array entries.
# Benchmark: enumeration.
ENUMERATION_WORK = 4e8

# For a `worst`, each round of SATURATE runs all passes, and not just the first, while one touches at most this many
# array entries. Benchmark: saturation passes.
SATURATION_PASS_ENTRIES = 2e8

# Under fees, a pass tries further owners' bundles until the trials have touched this many array entries.
# Benchmark: bundle trials.
BUNDLE_TRIAL_ENTRIES = 2e7

# Annealing runs if probes times candidates is at most this; it holds several arrays of that size.
# Benchmark: annealing.
ANNEALING_MAX_SWAPS = 10_000_000
# It takes the rounds that touch this many entries, within limits. Benchmark: annealing rounds.
ANNEALING_ENTRIES = 4e7

# After annealing, local search still runs on plans of up to this many probes. Benchmark: swaps after annealing.
POLISH_AFTER_ANNEALING_MAX_PROBES = 30

# Local search may always take the steps that touch this many array entries, and tries pairs of probes only
# within them. Benchmark: small polish.
POLISH_SMALL_ENTRIES = 3e6

# Beyond that it takes the steps that touch this many, within its least and most steps for each probe.
# Benchmark: medium polish.
POLISH_MEDIUM_ENTRIES = 2e7
# However long the plan, it stops at the steps that touch this many. Benchmark: large polish.
POLISH_LARGE_ENTRIES = 2e8

# Where swaps often stall, a walk takes at most the steps that touch this many array entries. Benchmark: long walk.
LONG_WALK_ENTRIES = 1.5e8
# For a net value, caps, minimum counts or a short sampled plan, it takes fewer. Benchmark: short walk.
SHORT_WALK_ENTRIES = 3e7
# Before a long walk, annealing on a sketch makes the moves that look at so many gains. Benchmark: sketch.
SKETCH_ENTRIES = 2.4e8

# The linear relaxation is solved unasked, and rounded, if one greedy step touches fewer array entries than this.
# Benchmarks: rounding, rounding too large.
ROUNDING_MAX_STEP_COST = 15_000

# With a spacing or with fees, it is rounded only up to this many candidates. Benchmark: rounding with fees.
ROUNDING_HARD_MAX_CANDIDATES = 150

# Rounding widens its core only if that holds at most this many candidates.
# Benchmarks: widening, widening a large core.
ROUNDING_WIDEN_MAX_CORE = 100

# The online bound is also taken at shorter prefixes of the plan if one greedy step touches fewer array entries
# than this. Benchmark: online prefixes.
ONLINE_PREFIXES_MAX_STEP_COST = 1e5
