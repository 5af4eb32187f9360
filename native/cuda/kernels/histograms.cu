// Adds binned rows to their nodes' histograms, as `Job` lays those out. The sums are integers, so
// atomic additions give the same bits in any order.
//
// HAS_CLASSES and IS_WEIGHTED name the `Statistic`.

using word = unsigned long long;

constexpr unsigned WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr unsigned NO_SLOT = ~0u;
// The terms of 64 bits that a row adds to a cell, besides its count.
constexpr unsigned TERMS = IS_WEIGHTED + (HAS_CLASSES ? 0 : 2);
// The rows of which a lane loads the bins before it adds any.
constexpr unsigned LOADS = 8;

// `TreeRequest`, `Node` and `Column` of the Rust source.
struct Tree {
  unsigned bag;
  int root;
  unsigned first_node, nodes;
};

struct Node {
  double origin, scales[3];
  unsigned first_word, words, first_column, columns;
};

struct __align__(8) Column {
  unsigned feature, first_cell;
};

struct Job {
  const Node* nodes;
  const Column* columns;
  word* sums;
  size_t cell_words;
};

// What one row adds to a cell. These are the bits of `Frame::terms`, times the row's count.
struct Term {
  unsigned count, label;
  word sums[TERMS > 0 ? TERMS : 1];

  Term() = default;

  __device__ Term(const Tile& tile, unsigned row, unsigned count, const Node& node) : count(count) {
    const double target = tile.targets[row], weight = IS_WEIGHTED ? tile.weight(row) : 1.0;
    const double centred = target - node.origin;
    const double terms[] = {weight, weight * centred, weight * centred * centred};
    label = HAS_CLASSES ? unsigned(target) : 0;
#pragma unroll
    for (int at = 0; at < int(TERMS); at++) {
      sums[at] =
          word(__double2ll_rn(terms[at + !IS_WEIGHTED] * node.scales[at + !IS_WEIGHTED])) * count;
    }
  }

  // The words of a cell that take the count, and one of the sums.
  __device__ unsigned count_word() const { return IS_WEIGHTED ? 0 : label; }
  __device__ unsigned sum_word(unsigned at) const {
    return 1 + at + (HAS_CLASSES ? label : !IS_WEIGHTED);
  }

  __device__ void add_to(word* cell) const {
    atomicAdd(cell + count_word(), word{count});
#pragma unroll
    for (int at = 0; at < int(TERMS); at++) atomicAdd(cell + sum_word(at), sums[at]);
  }
};

// A thread adds its rows of one tile to one tree, straight in global memory. This suits sparse
// rows, and trees with so many nodes that each has few rows in a tile.
extern "C" __global__ void __launch_bounds__(BLOCK)
    add_directly(const Tile* tiles, const Tree* trees, unsigned tree_count, Router router,
                 Job job) {
  const Tile tile = tiles[blockIdx.x / tree_count];
  const Tree tree = trees[blockIdx.x % tree_count];
  // Additions to one address queue, so a thread gathers its terms for a total while that is the
  // same.
  Term held;
  word* held_for = nullptr;
  for (unsigned row = threadIdx.x; row < tile.rows; row += BLOCK) {
    const unsigned count = tile.count(row, tree.bag);
    const int way = count > 0 ? router.follow(tree.root, tile, row) : NOWHERE;
    if (way == NOWHERE) continue;
    const Node& node = job.nodes[~way];
    const Term term(tile, row, count, node);
    word* cells = job.sums + node.first_word;
    if (cells == held_for && term.label == held.label) {
      held.count += count;
      for (int at = 0; at < int(TERMS); at++) held.sums[at] += term.sums[at];
    } else {
      if (held_for) held.add_to(held_for);
      held = term, held_for = cells;
    }
    const Column* columns = job.columns + node.first_column;
    const unsigned listed = node.columns;
    if (!tile.pointers) {
      for (unsigned at = 0; at < listed; at++) {
        const unsigned cell = columns[at].first_cell + router.bin(tile, row, columns[at].feature);
        term.add_to(cells + cell * job.cell_words);
      }
      continue;
    }
    // The row's features and the node's both rise.
    for (unsigned at = tile.pointers[row], low = 0; at < tile.pointers[row + 1] && low < listed;
         at++) {
      const unsigned feature = tile.features[at];
      if (listed == router.stride) low = feature;
      for (unsigned high = listed; low < high && columns[low].feature < feature;) {
        const unsigned middle = (low + high) / 2;
        columns[middle].feature < feature ? low = middle + 1 : high = middle;
      }
      if (low < listed && columns[low].feature == feature) {
        term.add_to(cells + (columns[low].first_cell + tile.bins[at]) * job.cell_words);
      }
    }
  }
  if (held_for) held.add_to(held_for);
}

// Writes a slot for each row of each tile in each tree, which holds the row's node and its count.
// A thread takes one row down every tree, so its bins stay in the cache.
extern "C" __global__ void __launch_bounds__(BLOCK)
    route(const Tile* tiles, const Tree* trees, unsigned tree_count, Router router,
          unsigned* slots) {
  const size_t index = size_t{blockIdx.x} * BLOCK + threadIdx.x;
  const Tile tile = tiles[index / TILE_ROWS];
  const unsigned row = index % TILE_ROWS;
  for (unsigned at = 0; at < tree_count; at++) {
    const unsigned count = row < tile.rows ? tile.count(row, trees[at].bag) : 0;
    const int way = count > 0 ? router.follow(trees[at].root, tile, row) : NOWHERE;
    slots[size_t{at} * gridDim.x * BLOCK + index] = way == NOWHERE ? NO_SLOT : ~way << 8 | count;
  }
}

// The part of one tree's histograms that a block keeps in shared memory: some nodes, and `lanes` of
// the features of each, which is a power of 2. Every feature has room for `bins` cells. The block
// scans one of `parts` equal parts of the rows.
struct Window {
  unsigned tree, first_node, nodes, first_column, lanes, bins, part, parts;
};

// A window's cells, in halves of words, because shared memory adds only 32 bits at once. Each lane
// of a warp has its own feature, and so its own bank, however skewed the bins are.
struct Cells {
  unsigned* halves;
  Window window;
  unsigned cell_halves;

  __device__ unsigned* of(unsigned node, unsigned bin, unsigned lane) const {
    return halves + (node * window.bins + bin) * cell_halves * window.lanes + lane;
  }

  // Counts take one half, and come first. Unweighted moments leave their weight out.
  __device__ unsigned low_half(unsigned sum_word) const {
    return (2 * (sum_word - !IS_WEIGHTED) - 1) * window.lanes;
  }

  __device__ void add(unsigned* cell, const Term& term) const {
    atomicAdd(cell + term.count_word() * window.lanes, term.count);
#pragma unroll
    for (int at = 0; at < int(TERMS); at++) {
      unsigned* low = cell + low_half(term.sum_word(at));
      const unsigned added = term.sums[at], carry = atomicAdd(low, added) > ~added;
      atomicAdd(low + window.lanes, unsigned(term.sums[at] >> 32) + carry);
    }
  }

  __device__ word read(const unsigned* cell, unsigned at) const {
    if (TERMS == 0 || at == 0) return cell[at * window.lanes];
    if (!IS_WEIGHTED && at == 1) return 0;
    return cell[low_half(at)] | word{cell[low_half(at) + window.lanes]} << 32;
  }
};

// A row that waits in a warp's queue has its place in the tile, its node in the window, and its
// count.
struct Entry {
  unsigned bits;

  __device__ unsigned row() const { return bits >> 20; }
  __device__ unsigned node() const { return bits >> 8 & 0xfff; }
  __device__ unsigned count() const { return bits & 0xff; }
};

// A row's sums, as the other lanes of its warp read them.
struct alignas(TERMS == 2 ? 16 : 8) Sums {
  word all[TERMS > 0 ? TERMS : 1];
};

// A warp adds up to 32 queued rows. Each lane computes one row's terms, and the lanes then go
// through the rows together, each with its own feature. IS_WHOLE says that those are 32 consecutive
// ones.
template <bool IS_WHOLE>
__device__ void add_rows(Cells cells, const Tile& tile, const Entry* queue, unsigned rows,
                         Sums* sums, unsigned stride, const Job& job) {
  Window& window = cells.window;
  if (IS_WHOLE) window.lanes = WARP;
  const Node* nodes = job.nodes + window.first_node;
  const Entry own = queue[min(threadIdx.x % WARP, rows - 1)];
  const Term term(tile, own.row(), own.count(), nodes[own.node()]);
  if (TERMS > 0) memcpy(sums + threadIdx.x % WARP, term.sums, sizeof(Sums));
  __syncwarp();
  const unsigned lane = threadIdx.x & (window.lanes - 1), place = window.first_column + lane;
  const unsigned abreast = WARP / window.lanes, group = threadIdx.x % WARP / window.lanes;
  const BIN* all = tile.bins;
  for (unsigned first = 0; first < rows; first += LOADS * abreast) {
    Entry entries[LOADS];
    unsigned bins[LOADS];
#pragma unroll
    for (unsigned step = 0; step < LOADS; step++) {
      const unsigned source = first + step * abreast + group;
      Entry entry = source < rows ? queue[source] : Entry{0};
      const Node& node = nodes[entry.node()];
      if (place >= (IS_WHOLE ? stride : node.columns)) entry.bits = 0;
      if (entry.bits) {
        const unsigned feature = IS_WHOLE ? place : job.columns[node.first_column + place].feature;
        bins[step] = __ldg(all + (entry.row() * stride + feature));
      }
      entries[step] = entry;
    }
#pragma unroll
    for (unsigned step = 0; step < LOADS; step++) {
      const unsigned source = first + step * abreast + group;
      Term other;
      other.label = HAS_CLASSES ? __shfl_sync(ALL_LANES, term.label, source) : 0;
      other.count = entries[step].count();
      if (other.count == 0) continue;
      if (TERMS > 0) {
        const Sums theirs = sums[source];
        memcpy(other.sums, &theirs, sizeof(Sums));
      }
      cells.add(cells.of(entries[step].node(), bins[step], lane), other);
    }
  }
  __syncwarp();
}

// Adds a window's cells to the job's. A node's total is the sum of its first feature's cells.
__device__ void flush(const Cells& cells, const Job& job) {
  const Window& window = cells.window;
  const unsigned words = job.cell_words;
  for (unsigned at = threadIdx.x; at < window.nodes * words * window.lanes; at += BLOCK) {
    const unsigned own = at % words, lane = at / words % window.lanes,
                   index = at / words / window.lanes;
    const Node& node = job.nodes[window.first_node + index];
    const unsigned place = window.first_column + lane;
    if (place >= node.columns) continue;
    word* sums = job.sums + node.first_word + own;
    const unsigned first_cell = job.columns[node.first_column + place].first_cell;
    word total = 0;
    for (unsigned bin = 0; bin < window.bins; bin++) {
      const word sum = cells.read(cells.of(index, bin, lane), own);
      if (sum) atomicAdd(sums + (first_cell + bin) * words, sum);
      total += sum;
    }
    if (place == 0 && total) atomicAdd(sums, total);
  }
}

// Each block has a window, and each of its warps a stretch of the slots of the tiles, which are
// dense. The warp scans that, and queues the rows of the window's nodes until it has one for each
// lane.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    add_in_windows(const Tile* tiles, unsigned tile_count, const Window* windows,
                   unsigned cell_halves, unsigned stride, const unsigned* slots, Job job) {
  constexpr unsigned WARPS = BLOCK / WARP, TILE_STEPS = TILE_ROWS / WARP;
  __shared__ unsigned halves[WINDOW_HALVES];
  __shared__ Entry queues[WARPS][2 * WARP];
  __shared__ Sums sums[WARPS][WARP];
  const Window window = windows[blockIdx.x];
  const Cells cells{halves, window, cell_halves};
  const unsigned used = window.nodes * window.bins * cell_halves * window.lanes;
  for (unsigned at = threadIdx.x; at < used; at += BLOCK) halves[at] = 0;
  bool is_whole = window.lanes == WARP;
  for (unsigned at = threadIdx.x; at < window.nodes; at += BLOCK) {
    is_whole &= job.nodes[window.first_node + at].columns == stride;
  }
  is_whole = __syncthreads_and(is_whole);

  const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const size_t steps = size_t{tile_count} * TILE_STEPS, index = window.part * WARPS + warp;
  const unsigned start = steps * index / (window.parts * WARPS);
  const unsigned end = steps * (index + 1) / (window.parts * WARPS);
  const unsigned* own = slots + window.tree * steps * WARP + lane;
  const auto slot_at = [&](unsigned step) {
    return step < end ? __ldg(own + step * WARP) : NO_SLOT;
  };
  Entry* queue = queues[warp];
  unsigned waiting = 0, ahead[] = {slot_at(start), slot_at(start + 1), slot_at(start + 2)};
  for (unsigned step = start; step < end; step++) {
    const unsigned slot = ahead[0] - (window.first_node << 8);
    const bool is_ours = ahead[0] != NO_SLOT && slot >> 8 < window.nodes;
    ahead[0] = ahead[1], ahead[1] = ahead[2], ahead[2] = slot_at(step + 3);
    const unsigned ours = __ballot_sync(ALL_LANES, is_ours), row = step % TILE_STEPS * WARP + lane;
    if (is_ours) queue[waiting + __popc(ours & ((1u << lane) - 1))].bits = row << 20 | slot;
    waiting += __popc(ours);
    const bool is_last = step + 1 == end || (step + 1) % TILE_STEPS == 0;
    while (waiting >= (is_last ? 1 : WARP)) {
      const unsigned rows = min(waiting, WARP);
      const Tile& tile = tiles[step / TILE_STEPS];
      waiting -= rows;
      __syncwarp();
      is_whole ? add_rows<true>(cells, tile, queue + waiting, rows, sums[warp], stride, job)
               : add_rows<false>(cells, tile, queue + waiting, rows, sums[warp], stride, job);
    }
  }
  __syncthreads();
  flush(cells, job);
}
