//! The LU factorization, and telling a singular matrix from one that is only badly scaled.

use firesteel_core::device::Platform;
use firesteel_core::factor::Factor;
use firesteel_core::operation::{Function, Triangle};
use firesteel_core::{Precision, Result, require};
use firesteel_cuda::Cuda;

use super::{Axis, Call, Matrix, Norm};

/// Rows and columns whose scales are within this factor of each other are left as they are.
const LEVEL_RATIO: f64 = 256.0;
/// So are those only if their scales are within this factor of 1.
const LEVEL_REACH: f64 = (1 << 30) as f64;

/// A random probe fails on a matrix that was filled from the same seed, so this is an unlikely one.
pub(super) const PROBE_SEED: u64 = 0x51de_c0ff_ee15_900d;

/// The factors of a square matrix that is not singular.
pub struct Lu<P: Platform = Cuda> {
    /// U, and L below the diagonal.
    factors: Matrix<P>,
    /// For each row of the factors, the matrix's row, as `f64`.
    rows: Matrix<P>,
    /// The column and then the row of powers of two that the matrix was divided by, if it was.
    scales: Option<[Matrix<P>; 2]>,
}

impl<P: Platform> Matrix<P> {
    /// Factors with partial pivoting. Only a matrix with a small pivot pays for a closer look.
    pub fn lu(&self) -> Result<Lu<P>> {
        let (order, epsilon) = (self.order()? as f64, self.precision.epsilon());
        let doubtful =
            self.finite_magnitude("the matrix")? * epsilon.sqrt().max(order * order * epsilon);
        let mut lu = Lu::of(self)?;
        if lu.pivots()?.iter().all(|pivot| pivot.abs() > doubtful && pivot.is_finite()) {
            return Ok(lu);
        }
        let row_scales = self.scales(Axis::EachRow)?;
        let mut scaled = self.clone();
        if !is_level(&row_scales)? || !is_level(&self.scales(Axis::EachColumn)?)? {
            drop(lu);
            scaled = self.with(Function::Divide, &row_scales)?;
            let col_scales = scaled.scales(Axis::EachColumn)?;
            scaled.update(Function::Divide, &col_scales)?;
            lu = Lu { scales: Some([row_scales, col_scales]), ..Lu::of(&scaled)? };
        }
        let pivots = lu.pivots()?;
        if let Some(at) = pivots.iter().position(|pivot| !pivot.is_normal()) {
            require!(pivots[at].is_finite(), "the matrix's factors overflow at column {at}");
            require!(false, "the matrix is singular: column {at} depends on those before it");
        }
        let condition = lu.condition(&scaled)?;
        require!(
            condition * epsilon < 1.0,
            "the matrix is singular to within the rounding of {}: its condition number is about \
             {condition:.0e}, however it is scaled. leastSquares takes such a matrix",
            self.precision
        );
        Ok(lu)
    }

    /// The X for which A X = B.
    pub fn solve(&self, b: &Self) -> Result<Self> {
        self.check_sides(b)?;
        self.lu()?.solve(b)
    }
}

fn is_level<P: Platform>(scales: &Matrix<P>) -> Result<bool> {
    let all = scales.to_vec()?;
    let [least, most] = [f64::min, f64::max].map(|pick| all.iter().copied().fold(all[0], pick));
    Ok(most <= LEVEL_RATIO * least && most <= LEVEL_REACH && least * LEVEL_REACH >= 1.0)
}

impl<P: Platform> Lu<P> {
    fn of(a: &Matrix<P>) -> Result<Self> {
        let order = a.order()?;
        let (factors, rows) = (a.by_columns([order; 2])?, a.result([order, 1], Precision::Double)?);
        if order > 0 {
            factors.assign(Function::Copy, [a.into()])?;
            let mut call = Call::new();
            let lu = Factor::Lu { a: call.update(&factors), exchanges: call.write(&rows) };
            a.factor(call, lu)?;
            let mut sources: Vec<_> = (0..order).map(|row| row as f64).collect();
            for (row, other) in rows.to_vec()?.into_iter().enumerate() {
                sources.swap(row, (other.to_bits() as usize).clamp(1, order) - 1);
            }
            rows.write_slice(&mut sources)?;
        }
        Ok(Self { factors, rows, scales: None })
    }

    /// The matrices that make up the factorization.
    pub fn into_parts(self) -> Vec<Matrix<P>> {
        [self.factors, self.rows].into_iter().chain(self.scales.into_iter().flatten()).collect()
    }

    /// The reverse of [`into_parts`](Self::into_parts).
    pub fn from_parts(parts: &[&Matrix<P>]) -> Self {
        let scales = parts.get(2..4).map(|scales| [scales[0].clone(), scales[1].clone()]);
        Self { factors: parts[0].clone(), rows: parts[1].clone(), scales }
    }

    fn pivots(&self) -> Result<Vec<f64>> {
        self.factors.copy_of_diagonal()?.to_vec()
    }

    /// Solves L U X = B in place.
    fn substitute(&self, b: &Matrix<P>) -> Result<()> {
        self.factors.solve_in_place(Triangle::Lower, true, b)?;
        self.factors.solve_in_place(Triangle::Upper, false, b)
    }

    /// Estimates the spectral radius of |A| |A⁻¹|, which no scaling changes. Its inverse is about
    /// the share by which the elements would have to move to make A singular.
    fn condition(&self, a: &Matrix<P>) -> Result<f64> {
        let (turned, left) = (self.factors.transposed(), a.result(self.rows.shape(), a.precision)?);
        left.fill_normal(PROBE_SEED, 0.0, 1.0)?;
        turned.solve_in_place(Triangle::Lower, false, &left)?;
        turned.solve_in_place(Triangle::Upper, true, &left)?;
        let right = left.signs()?;
        self.substitute(&right)?;
        let sizes = |it: &Matrix<P>| it.with(Function::Abs, 0.0);
        let reach = sizes(a)?.multiply(&sizes(&right)?)?.gathered(&self.rows)?;
        let length = left.norm(Norm::One)?;
        let condition = sizes(&left)?.dot(&reach)? / length;
        // Rounding in the factors can hide a zero of A. A itself then gives back none of the signs.
        let recovered = left.dot(&a.multiply(&right)?.gathered(&self.rows)?)? / length;
        let least = if (recovered - 1.0).abs() < 0.5 { 0.0 } else { 1.0 / a.precision.epsilon() };
        Ok(if condition.is_nan() { f64::INFINITY } else { condition.max(least) })
    }

    /// The X for which A X = B.
    pub fn solve(&self, b: &Matrix<P>) -> Result<Matrix<P>> {
        self.factors.check_sides(b)?;
        b.finite_magnitude("b")?;
        let Some([row_scales, col_scales]) = &self.scales else {
            let x = b.gathered(&self.rows)?;
            return self.substitute(&x).map(|()| x);
        };
        let x = b.with(Function::Divide, row_scales)?.gathered(&self.rows)?;
        self.substitute(&x)?;
        x.update(Function::Divide, &col_scales.transposed()).map(|()| x)
    }

    /// The matrix's inverse.
    pub fn inverse(&self) -> Result<Matrix<P>> {
        let identity =
            self.factors.result(self.factors.shape(), self.factors.precision)?.zeroed()?;
        identity.diagonal().fill(1.0)?;
        self.solve(&identity)
    }

    /// The logarithm of the determinant's magnitude, and its sign.
    pub fn determinant(&self) -> Result<(f64, i32)> {
        let (mut factors, mut rows) = (self.pivots()?, self.rows.to_vec()?);
        for scales in self.scales.iter().flatten() {
            factors.extend(scales.to_vec()?);
        }
        let mut is_negative = factors.iter().filter(|&&factor| factor < 0.0).count() % 2 == 1;
        for row in 0..rows.len() {
            while rows[row] as usize != row {
                let other = rows[row] as usize;
                rows.swap(row, other);
                is_negative = !is_negative;
            }
        }
        let log = factors.iter().fold(0.0, |sum, factor| sum + factor.abs().ln());
        Ok((log, if is_negative { -1 } else { 1 }))
    }

    /// A new matrix of L or of U, for the matrix as it was given.
    pub fn triangle(&self, triangle: Triangle) -> Result<Matrix<P>> {
        let out = self.factors.triangle(triangle)?;
        if let Some([row_scales, col_scales]) = &self.scales {
            let own = row_scales.gathered(&self.rows)?;
            let across = match triangle {
                Triangle::Lower => {
                    &own.mapped(Function::Divide, [1.0.into(), (&own).into()])?.transposed()
                }
                Triangle::Upper => col_scales,
            };
            out.scale_triangle(triangle, &own, across)?;
        }
        if triangle == Triangle::Lower {
            out.diagonal().fill(1.0)?;
        }
        Ok(out)
    }
}
