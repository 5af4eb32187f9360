//! Launches `kernels/map.cu`.

use firesteel_core::operation::{Function, Map, Term, Triangle, is_crosswise};
use firesteel_core::{Precision, Result};

use super::launcher::{BLOCK, Launcher};
use super::views::{Located, ViewArgument, Width, vector};
use crate::kernels::{File, Program, arguments};

/// With a shorter side, most of a square's threads would be idle.
const SHORTEST_SIDE: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Scalar,
    Elements,
    OneForEachRow,
}

#[derive(Clone, Copy)]
pub(super) enum Walk {
    Lines { vector: usize, loads: usize, is_one_line: bool },
    Squares { side: usize },
}

#[repr(C)]
struct TermArgument(ViewArgument, f64);

pub(super) fn program(
    function: Function,
    [from, to]: [Precision; 2],
    [x, y]: [Kind; 2],
    walk: Walk,
) -> Program {
    let mut macros = Vec::with_capacity(8);
    macros.extend([("FUNCTION", function as usize), ("RESULT_BYTES", to.bytes())]);
    macros.extend([("X_KIND", x as usize), ("Y_KIND", y as usize), ("BLOCK", BLOCK)]);
    match walk {
        Walk::Lines { vector, loads, is_one_line } => {
            macros.extend([("VECTOR", vector), ("LOADS", loads), ("ONE_LINE", is_one_line.into())]);
        }
        Walk::Squares { side } => macros.push(("SIDE", side)),
    }
    Program { file: File::Map(from), macros }
}

impl Launcher<'_> {
    pub(super) fn map(&mut self, map: Map) -> Result<()> {
        let map = map.by_lines();
        let (out, precision, alpha) = (self.locate(map.out), map.precision(), map.alpha);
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
        let [x, y] = terms.map(|(_, view, scalar)| {
            TermArgument(view.as_ref().map(Located::argument).unwrap_or_default(), scalar)
        });
        let kinds = terms.map(|term| term.0);
        let program = |walk| program(map.function, [precision, out.precision], kinds, walk);
        let target = out.argument();

        let crosses = map.inputs().any(|x| is_crosswise(x.at));
        if map.triangle.is_some() || (crosses && rows.min(cols) >= SHORTEST_SIDE) {
            let side = if precision == Precision::Single { 64 } else { 32 };
            let (end, squares) = ([rows, cols], Width::new(rows.min(cols).div_ceil(side)));
            let triangle = map.triangle.map_or(0, |half| 1 + i32::from(half == Triangle::Upper));
            let grid = (rows.div_ceil(side) * cols.div_ceil(side), BLOCK);
            let arguments = arguments![x, y, alpha, target, end, squares, triangle];
            // SAFETY: these are the kernel's arguments, and all the views have this shape.
            return unsafe {
                self.launch(program(Walk::Squares { side }), c"map_squares", grid, arguments)
            };
        }

        let in_packs = terms.iter().filter(|term| matches!(term.0, Kind::Elements));
        let vector = vector(in_packs.filter_map(|term| term.1).chain([out]), precision);
        let loads = if vector > 1 { 2 } else { 4 };
        let (packs, width) = (rows * cols / vector, Width::new(cols / vector));
        let program = program(Walk::Lines { vector, loads, is_one_line: rows == 1 });
        let grid = (packs.div_ceil(BLOCK * loads), BLOCK);
        // SAFETY: as above.
        unsafe {
            self.launch(program, c"map_lines", grid, arguments![x, y, alpha, target, packs, width])
        }
    }
}
