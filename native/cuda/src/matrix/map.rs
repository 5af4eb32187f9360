//! Launches `kernels/map.cu`.

use firesteel_core::operation::{Function, Map, Term, Triangle, is_crosswise};
use firesteel_core::{Named, Precision, Result, named_enum};

use super::defines_all;
use super::launcher::{BLOCK, Launcher, WARP};
use super::views::{Located, ViewArgument, Width, vector};
use crate::kernels::{Program, Source, arguments, source};

/// Output lines that are shorter than this are written well enough one after another.
const SHORTEST_LINE: usize = 8;
/// The unit in which device memory is written.
const SECTOR_BYTES: usize = 32;
/// Up to this, squares would leave many threads idle on a short side, so tiles are cut to fit it.
const WIDEST_FITTED: usize = 256;
/// A matrix with a shorter long side is not worth compiling such a kernel for.
const SHORTEST_FITTED: usize = 4096;
/// What a block has in flight, at least, on a tile that is cut to fit.
const TILE_BYTES: usize = 8 << 10;

const MAP: Source = source!("map.cu");
const _: () = assert!(defines_all::<Function>(MAP, "VALUE "), "map.cu lacks a function");

named_enum! {
    /// How an input is read. `kernels/map.cu` has the same names.
    pub(super) enum Kind {
        Scalar,
        Elements,
        OneForEachRow,
    }
}

#[derive(Clone, Copy)]
pub(super) enum Walk {
    Lines { vector: usize, loads: usize, is_one_line: bool },
    Tiles { height: usize, width: usize, skew: usize },
}

#[repr(C)]
struct TermArgument(ViewArgument, f64);

pub(super) fn program(
    function: Function,
    [from, to]: [Precision; 2],
    [x, y, z]: [Kind; 3],
    walk: Walk,
) -> Program {
    let [first, second, third] = match walk {
        Walk::Lines { vector, loads, is_one_line } => {
            [("VECTOR", vector), ("LOADS", loads), ("ONE_LINE", is_one_line.into())]
        }
        Walk::Tiles { height, width, skew } => {
            [("HEIGHT", height), ("WIDTH", width), ("SKEW", skew)]
        }
    };
    Program::on_views(MAP, from)
        .with([("RESULT_BYTES", to.bytes()), ("BLOCK", BLOCK), first, second, third])
        .naming("FUNCTION", function.name())
        .naming("X_KIND", x.name())
        .naming("Y_KIND", y.name())
        .naming("Z_KIND", z.name())
}

/// The packs that a thread has in flight on lines.
fn loads(vector: usize) -> usize {
    if vector > 1 { 2 } else { 4 }
}

/// A tile's height and width.
fn tile([rows, cols]: [usize; 2], precision: Precision) -> [usize; 2] {
    let short = rows.min(cols);
    if short > WIDEST_FITTED || rows.max(cols) < SHORTEST_FITTED {
        return [if precision == Precision::Single { 64 } else { 32 }; 2];
    }
    // Lower tiles write longer runs.
    let widest = if rows < cols { 64 } else { 128 };
    let short = short.div_ceil(short.div_ceil(widest));
    let long = (TILE_BYTES / precision.bytes() / short).next_multiple_of(WARP);
    if rows < cols { [short, long] } else { [long, short] }
}

impl Launcher<'_> {
    pub(super) fn map(&mut self, map: Map) -> Result<()> {
        let map = map.by_lines();
        let (out, precision) = (self.locate(map.out), map.precision());
        let (rows, cols) = (out.at.rows, out.at.cols);
        assert!(
            map.inputs().all(|x| (x.at.rows, x.at.cols, x.precision) == (rows, cols, precision))
        );
        let terms = map.terms.map(|term| match term {
            Term::Scalar(value) => (Kind::Scalar, None, value),
            Term::View(x) if x.at.col_stride == 0 => {
                (Kind::OneForEachRow, Some(self.locate(x)), 0.0)
            }
            Term::View(x) => (Kind::Elements, Some(self.locate(x)), 0.0),
        });
        let [x, y, z] = terms.map(|(_, view, scalar)| {
            TermArgument(view.as_ref().map(Located::argument).unwrap_or_default(), scalar)
        });
        let kinds = terms.map(|term| term.0);
        let program = |walk| program(map.function, [precision, out.precision], kinds, walk);
        let target = out.argument();

        let crosses = map.inputs().any(|x| is_crosswise(x.at));
        if map.triangle.is_some() || (crosses && rows > 1 && cols >= SHORTEST_LINE) {
            let [height, width] = tile([rows, cols], precision);
            let (sector, step) = (SECTOR_BYTES / out.precision.bytes(), out.at.row_stride as usize);
            let is_aligned =
                out.address.is_multiple_of(SECTOR_BYTES as u64) && step.is_multiple_of(sector);
            let skew = if is_aligned || cols <= WIDEST_FITTED { 0 } else { sector };
            let (end, [down, across]) =
                ([rows, cols], [rows.div_ceil(height), (cols + skew).div_ceil(width)]);
            let tiles = Width::new(if rows < cols { down } else { across });
            let skipped_sign: i32 = match map.triangle {
                Some(Triangle::Lower) => 1,
                Some(Triangle::Upper) => -1,
                None => 0,
            };
            let grid = (down * across, BLOCK);
            let arguments = arguments![x, y, z, target, end, tiles, skipped_sign];
            // SAFETY: these are the kernel's arguments, and all the views have this shape.
            return unsafe {
                self.launch(
                    program(Walk::Tiles { height, width, skew }),
                    c"map_tiles",
                    grid,
                    arguments,
                )
            };
        }

        let in_packs = terms.iter().filter(|term| matches!(term.0, Kind::Elements));
        let vector = vector(in_packs.filter_map(|term| term.1).chain([out]), precision);
        let loads = loads(vector);
        let (packs, width) = (rows * cols / vector, Width::new(cols / vector));
        let program = program(Walk::Lines { vector, loads, is_one_line: rows == 1 });
        let grid = (packs.div_ceil(BLOCK * loads), BLOCK);
        // SAFETY: as above.
        unsafe {
            self.launch(program, c"map_lines", grid, arguments![x, y, z, target, packs, width])
        }
    }
}

/// Each function with each kind of input on each walk, and each shape of tile for a sum.
#[cfg(test)]
pub(super) fn programs(from: Precision) -> Vec<Program> {
    use Kind::{Elements, OneForEachRow, Scalar};

    let tiles = |[rows, cols]: [usize; 2], to: Precision| {
        let [height, width] = tile([rows, cols], from);
        let skews = [0, if cols > WIDEST_FITTED { SECTOR_BYTES / to.bytes() } else { 0 }];
        skews.map(|skew| Walk::Tiles { height, width, skew })
    };
    let mut forms = Vec::new();
    for to in [Precision::Single, Precision::Double] {
        forms.extend(
            [Scalar, Elements, OneForEachRow].map(|x| (Function::Copy, to, [x, Scalar, Scalar])),
        );
    }
    for &function in Function::ALL {
        let kinds = [Scalar, Elements, OneForEachRow];
        let others = |place| &kinds[..if place < function.arity() { kinds.len() } else { 1 }];
        for &y in others(1) {
            forms.extend(others(2).iter().map(|&z| (function, from, [Elements, y, z])));
        }
    }
    let mut all = Vec::new();
    for (function, to, kinds) in forms {
        let vectors = [1, if to == from { 16 / from.bytes() } else { 1 }];
        let lines = vectors.into_iter().flat_map(|vector| {
            [false, true].map(|is_one_line| Walk::Lines {
                vector,
                loads: loads(vector),
                is_one_line,
            })
        });
        let walks = lines.chain(tiles([SHORTEST_FITTED; 2], to));
        all.extend(walks.map(|walk| program(function, [from, to], kinds, walk)));
    }
    for short in 1..=WIDEST_FITTED {
        let shapes = [[short, SHORTEST_FITTED], [SHORTEST_FITTED, short]];
        for walk in shapes.into_iter().flat_map(|shape| tiles(shape, from)) {
            all.push(program(Function::Add, [from; 2], [Elements, Elements, Scalar], walk));
        }
    }
    all
}
