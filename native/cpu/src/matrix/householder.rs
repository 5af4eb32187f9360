//! The QR factorization, from faer's Householder reflections.
//!
//! faer's own routine drops what is left of a column once that is under 16 m epsilon of its length.
//! For floats in half a million rows, that is the whole column.

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::householder::{
    apply_block_householder_on_the_left_in_place_with_conj as reflect,
    apply_block_householder_transpose_on_the_left_in_place_with_conj as reflect_back,
    make_householder_in_place,
};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::{temp_mat_scratch, temp_mat_zeroed};
use faer::mat::AsMatMut;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::RealField;
use faer::traits::math_utils::{one, zero};
use faer::{Accum, Conj, MatMut, Par};
use firesteel_core::ranges;

pub(super) fn scratch<T: RealField>(rows: usize, cols: usize) -> StackReq {
    let block = temp_mat_scratch::<T>(recommended_block_size::<T>(rows, cols), cols);
    block.and(block)
}

/// Leaves R in the upper triangle of A, and writes the thin Q.
pub(super) fn qr<T: RealField>(
    mut a: MatMut<'_, T>,
    mut q: MatMut<'_, T>,
    par: Par,
    stack: &mut MemStack,
) {
    let (width, count) = (recommended_block_size::<T>(a.nrows(), a.ncols()), q.ncols());
    let (mut factors, stack) = temp_mat_zeroed::<T, _, _>(width, count, stack);
    let mut factors = factors.as_mat_mut();
    let blocks: Vec<_> = ranges(0..count, width).collect();
    for block in blocks.iter().cloned() {
        let rest = a.rb_mut().get_mut(block.start.., block.start..);
        let (mut panel, later) = rest.split_at_col_mut(block.len());
        let mut factor = factors.rb_mut().get_mut(..block.len(), block);
        factor_panel(panel.rb_mut(), factor.rb_mut(), par, stack);
        reflect_back(panel.rb(), factor.rb(), Conj::No, later, par, stack);
    }
    q.fill(zero());
    q.rb_mut().diagonal_mut().fill(one());
    // In this order, each block meets only zeros above it and to its left.
    for block in blocks.into_iter().rev() {
        let (panel, rest) = (a.rb().get(block.start.., block.clone()), block.start..);
        let factor = factors.rb().get(..block.len(), block);
        reflect(panel, factor, Conj::No, q.rb_mut().get_mut(rest.clone(), rest), par, stack);
    }
}

/// Factors a panel by halves, so that nearly all the work is products. The reflections' vectors V
/// replace it below the diagonal, and the factor gets the upper triangle of VᵀV, its diagonal halved.
fn factor_panel<T: RealField>(
    panel: MatMut<'_, T>,
    mut factor: MatMut<'_, T>,
    par: Par,
    stack: &mut MemStack,
) {
    let half = panel.ncols() / 2;
    if half == 0 {
        let (mut head, tail) = panel.col_mut(0).split_at_row_mut(1);
        factor[(0, 0)] = make_householder_in_place(&mut head[0], tail).tau;
        return;
    }
    let (mut left, mut right) = panel.split_at_col_mut(half);
    let (mut first, mut between, _, second) = factor.split_at_mut(half, half);
    factor_panel(left.rb_mut(), first.rb_mut(), par, stack);
    reflect_back(left.rb(), first.rb(), Conj::No, right.rb_mut(), par, stack);
    factor_panel(right.rb_mut().get_mut(half.., ..), second, par, stack);

    let [(left_top, left_rest), (right_top, right_rest)] =
        [left.rb(), right.rb()].map(|it| it.get(half.., ..).split_at_row(right.ncols()));
    let (whole, unit) = (BlockStructure::Rectangular, BlockStructure::UnitTriangularLower);
    let (out, top) = (between.rb_mut(), left_top.transpose());
    triangular::matmul(out, whole, Accum::Replace, top, whole, right_top, unit, one(), par);
    matmul(between, Accum::Add, left_rest.transpose(), right_rest, one(), par);
}
