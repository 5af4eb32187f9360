// The nearest centres of sparse rows, and the sums of each cluster's rows, in integers.

// The centres that a lane takes in one sweep over a row.
constexpr unsigned EACH = 4;
constexpr unsigned TALLIES = 3;

// A warp measures a row again, as Leading::squared_distance does.
__device__ double measure_exactly(const SparseRow<false>& row, double scale, const double* origin,
                                  const Model& model, unsigned count, unsigned centre) {
  const unsigned lane = threadIdx.x % WARP, length = model.leading_length;
  const double* list = model.leading + size_t{centre} * length * 3;
  unsigned absent = length - 1;
  for (unsigned first = 0; first < length; first += WARP) {
    const bool is_absent = first + lane < length && !row.stores(list[3 * (first + lane)]);
    const unsigned lanes = __ballot_sync(ALL_LANES, is_absent);
    if (lanes == 0) continue;
    absent = first + __ffs(lanes) - 1;
    break;
  }
  const double magnitude = list[3 * absent + 1], mass = list[3 * absent + 2];
  double stored = 0.0, covered = 0.0;
  for (unsigned at = row.begin + lane; at < row.end; at += WARP) {
    const Entry entry = row.entry(at);
    const double part = model.values[entry.column * count + centre];
    const double difference = (entry.value - origin[entry.column]) * scale - part;
    stored += difference * difference;
    covered += fabs(part) <= magnitude ? part * part : 0.0;
  }
  return sum_lanes(stored) + fmax(mass - sum_lanes(covered), 0.0);
}

// A warp takes a row, with its lanes across the centres. Every row stores the origin's features.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    nearest(const __grid_constant__ Chunks chunks, unsigned, unsigned count, unsigned is_cosine,
            const __grid_constant__ Model model, const double* __restrict__ origin, Found found) {
  const unsigned lane = threadIdx.x % WARP, warp = (blockIdx.x * BLOCK + threadIdx.x) / WARP;

  for (unsigned index = warp; index < chunks.tiles; index += gridDim.x * (BLOCK / WARP)) {
    const Tile tile(chunks, index, 1);
    if (tile.is_empty()) continue;
    const SparseRow<false> row(tile.chunk, tile.first_row);

    Best best;
    double squares = 0.0;
    for (unsigned first_centre = 0; first_centre < count; first_centre += EACH * WARP) {
      double products[EACH] = {};
      for (unsigned first = row.begin; first < row.end; first += WARP) {
        const Entry entry = row.entry(min(first + lane, row.end - 1));
        const double own = first + lane < row.end ? entry.value - origin[entry.column] : 0.0;
        if (first_centre == 0) squares += own * own;
#pragma unroll 4
        for (unsigned source = 0; source < min(WARP, row.end - first); source++) {
          const double value = __shfl_sync(ALL_LANES, own, source);
          const double* parts = model.values + __shfl_sync(ALL_LANES, entry.column, source) * count;
#pragma unroll
          for (unsigned c = 0; c < EACH; c++) {
            const unsigned centre = first_centre + c * WARP + lane;
            if (centre < count) products[c] += value * __ldg(parts + centre);
          }
        }
      }
#pragma unroll
      for (unsigned c = 0; c < EACH; c++) {
        const unsigned centre = first_centre + c * WARP + lane;
        if (centre < count) best.consider(__ldg(model.norms + centre) - 2.0 * products[c], centre);
      }
    }
    best.share<WARP>();
    Verdict verdict(best, sum_lanes(squares), count, is_cosine);
    if (verdict.begin < verdict.end) {
      Best exact;
      for (unsigned centre = verdict.begin; centre < verdict.end; centre++) {
        exact.consider(measure_exactly(row, verdict.scale, origin, model, count, centre), centre);
      }
      verdict.correct(exact, is_cosine);
    }
    if (lane == 0) verdict.write(found, tile.first_slot, tile.chunk.weight(tile.first_row));
  }
}

// The scales of one cluster's integer sums. One scale for all clusters would round away a cluster
// that is light, or whose values are small beside another's.
struct Scales {
  double of_cluster;
  const double* of_features;
  const double* anchors;

  // A row differs from the anchors by at most its distance from the centre and the centre's reach.
  // By Cauchy and Schwarz, the mean distance is at most the root mean square.
  __device__ Scales(const Model& model, const double* tallies, unsigned cluster, unsigned width,
                    bool is_cosine)
      : of_features(model.scales), anchors(model.anchors + size_t{cluster} * width) {
    const double weight = tallies[cluster * TALLIES], cost = tallies[cluster * TALLIES + 2];
    // The last term stands for distances whose squares underflow.
    const double reach = model.reaches[cluster] + sqrt(cost / weight) + 1e-150;
    const double bound = weight * (is_cosine ? 1.0 : reach);
    // A power of 2 keeps whole numbers exact.
    of_cluster = scalbn(1.0, 60 - ilogb(fmax(bound, 1e-280)));
  }

  // A feature's own bound is that of its values, and not of their differences from an anchor.
  __device__ double of(unsigned feature) const {
    const bool has_anchor = ANCHORED && anchors[feature] != 0.0;
    return has_anchor ? of_cluster : fmax(of_cluster, of_features[feature]);
  }
};

// GROUP lanes take a row. `tallies` include those of these chunks.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    add_rows(const __grid_constant__ Chunks chunks, unsigned width, unsigned count,
             unsigned is_cosine, const __grid_constant__ Model model, Found found,
             const double* __restrict__ tallies, Fixed* __restrict__ all_sums, unsigned copies) {
  const unsigned lane = threadIdx.x % WARP, warp = (blockIdx.x * BLOCK + threadIdx.x) / WARP;
  for (unsigned index = warp; index < chunks.tiles; index += gridDim.x * (BLOCK / WARP)) {
    const Tile tile(chunks, index, WARP / GROUP);
    const unsigned own = tile.first_row + lane / GROUP, slot = tile.first_slot + lane / GROUP;
    if (own >= tile.chunk.rows) continue;
    const unsigned cluster = __ldg(found.centres + slot);
    const double factor = __ldg(found.factors + slot);
    const Scales scales(model, tallies, cluster, width, is_cosine);
    const double* anchored = model.anchored + cluster * (model.most_anchored + 1);
    const Origin anchors{scales.anchors, anchored + 1, ANCHORED ? size_t(*anchored) : 0};
    const SparseRow<ANCHORED> row(tile.chunk, own, anchors);
    Fixed* sums = all_sums + (size_t{warp % copies} * count + cluster) * width;
    for (unsigned at = row.begin + lane % GROUP; at < row.end; at += GROUP) {
      const Entry entry = row.entry(at, true);
      add_fixed(sums + entry.column, factor * entry.value * scales.of(entry.column));
    }
  }
}

// Moves the copies of the integer sums into the totals, as the next chunks will have other scales.
extern "C" __global__ void unscale(Fixed* __restrict__ sums, unsigned copies, unsigned width,
                                   unsigned count, unsigned is_cosine,
                                   const __grid_constant__ Model model,
                                   const double* __restrict__ tallies, double* __restrict__ totals,
                                   unsigned is_first) {
  const unsigned index = blockIdx.x * BLOCK + threadIdx.x, all = count * width;
  if (index >= all) return;
  double sum = sum_copies(sums + index, copies, all);
  for (unsigned copy = 0; copy < copies; copy++) sums[size_t{copy} * all + index] = 0;
  if (sum != 0) sum /= Scales(model, tallies, index / width, width, is_cosine).of(index % width);
  add_partial(totals + index, sum, is_first);
}
