//! The singular value decomposition, whole or of the leading values.

use firesteel_core::device::Platform;
use firesteel_core::factor::Factor;
use firesteel_core::operation::Function;
use firesteel_core::{Result, require};

use super::qr::ScaledQr;
use super::solvers::check_converged;
use super::{Call, Matrix, Norm, checked_size};
use crate::Location;

/// Below this order, a GPU's hasty method saves less than its check costs.
const LEAST_HASTY_ORDER: usize = 96;
/// The random directions beyond twice those that are wanted.
const SPARE_SAMPLES: usize = 10;
const MOST_ITERATIONS: i32 = 1000;

impl<P: Platform> Matrix<P> {
    /// The thin U, the values in a descending column, and V.
    pub fn svd(&self) -> Result<[Self; 3]> {
        let [rows, cols] = self.shape();
        if rows < cols {
            return self.transposed().svd().map(|[v, values, u]| [u, values, v]);
        } else if cols == 0 {
            let empty = |shape| self.result(shape, self.precision);
            return Ok([empty([rows, 0])?, empty([0, 1])?, empty([0, 0])?]);
        }
        // The libraries' tolerances suit only values near 1.
        let scale = self.precision.power_below(self.finite_magnitude("the matrix")?);
        let square = self.by_columns([cols; 2])?;
        let basis = if rows == cols {
            square.assign(Function::Divide, [self.into(), scale.into()]).map(|()| None)?
        } else {
            let ScaledQr { q, r, scales } = self.scaled_qr()?;
            scales.update(Function::Minimum, scale)?;
            scales.update(Function::Divide, scale)?;
            square.assign(Function::Multiply, [(&r).into(), (&scales).into()]).map(|()| Some(q))?
        };
        let [u, values, v] = square.square_svd()?;
        values.update(Function::Multiply, scale)?;
        Ok([if let Some(basis) = basis { basis.multiply(&u)? } else { u }, values, v])
    }

    fn square_svd(&self) -> Result<[Self; 3]> {
        let order = self.order()?;
        let [u, v] = [self.by_columns([order; 2])?, self.by_columns([order; 2])?];
        let values = self.result([order, 1], self.precision)?;
        let decompose = |is_hasty| {
            let mut call = Call::new();
            let (vectors, values) = ([&u, &v].map(|it| call.write(it)), call.write(&values));
            let a = call.read(self);
            self.factor(call, Factor::Svd { a, vectors, values, is_hasty })
        };
        let may_hasten = order >= LEAST_HASTY_ORDER
            && self.context().location_of(self.home())? != Location::Host;
        if !(may_hasten && decompose(true)? == 0 && self.has_svd(&u, &values, &v)?) {
            check_converged("singular values", decompose(false)?)?;
        }
        Ok([u, values, v])
    }

    /// Whether a decomposition is as good as rounding allows. A value just under 0 becomes 0.
    fn has_svd(&self, u: &Self, values: &Self, v: &Self) -> Result<bool> {
        let root = (self.order()? as f64).sqrt();
        let tolerance = 16.0 * self.precision.epsilon() * root;
        values.update(Function::Maximum, 0.0)?;
        let errors = self.copy(self.precision)?;
        errors.gemm(
            1.0,
            &u.with(Function::Multiply, &values.transposed())?,
            &v.transposed(),
            -1.0,
        )?;
        let mut is_sound = errors.norm(Norm::Two)? <= tolerance * self.norm(Norm::Two)?;
        for vectors in [u, v] {
            errors.gemm(1.0, &vectors.transposed(), vectors, 0.0)?;
            errors.diagonal().update(Function::Subtract, 1.0)?;
            is_sound &= errors.norm(Norm::Two)? <= tolerance * root;
        }
        Ok(is_sound && values.to_vec()?.is_sorted_by(|earlier, later| earlier >= later))
    }

    /// The leading part of [`svd`](Self::svd), by subspace iteration from random directions (Halko,
    /// Martinsson and Tropp, 2011).
    pub fn leading_svd(&self, count: i64, iterations: i32, seed: u64) -> Result<[Self; 3]> {
        let (count, [rows, cols]) = (checked_size("k", count)?, self.shape());
        require!(
            count <= rows.min(cols),
            "k is {count}, but a {rows} x {cols} matrix has {} singular values",
            rows.min(cols)
        );
        require!(
            (0..=MOST_ITERATIONS).contains(&iterations),
            "iterations is {iterations}, but must be from 0 to {MOST_ITERATIONS}"
        );
        let samples = 2 * count + SPARE_SAMPLES;
        let [u, values, v] = if 2 * samples >= rows.min(cols) {
            self.svd()?
        } else {
            self.finite_magnitude("the matrix")?;
            let directions = self.result([cols, samples], self.precision)?;
            directions.fill_normal(seed, 0.0, (cols as f64).sqrt().recip())?;
            let basis_of = |a: &Self, x: &Self| a.multiply(x)?.scaled_qr().map(|it| it.q);
            let mut basis = basis_of(self, &directions)?;
            for _ in 0..iterations {
                basis = basis_of(self, &basis_of(&self.transposed(), &basis)?)?;
            }
            let [v, values, turn] = self.transposed().multiply(&basis)?.svd()?;
            [basis.multiply(&turn.cols(0..count))?, values, v]
        };
        let copy = |part: Self| part.copy(self.precision);
        Ok([copy(u.cols(0..count))?, copy(values.rows(0..count))?, copy(v.cols(0..count))?])
    }
}
