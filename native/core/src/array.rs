use std::cell::Cell;
use std::ops::{Deref, Range};

use crate::{Error, Result, Strided, overlap, require};

/// What a pin is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The elements are only read.
    Read,
    /// The elements may be written.
    Write,
}

/// An array that someone else owns and may move, such as one on the Java heap.
///
/// Its elements are reachable only while it is pinned. A pin can stop garbage collection, so hold
/// one for a few milliseconds at most, and never while waiting for a device or a lock.
pub trait HostArray<T> {
    /// The number of elements.
    fn length(&self) -> usize;

    /// Equal for an input and an output of one call exactly when they are the same array.
    fn identity(&self) -> usize;

    /// Calls `visit` once with all the elements. They are cells because one array may be both an
    /// input and the output.
    fn pin(&self, access: Access, visit: &mut dyn FnMut(&[Cell<T>])) -> Result<()>;

    /// Fills `to` with the elements from `start` on, on this thread and with no pin.
    fn read(&self, start: usize, to: &mut [T]) -> Result<()>;
}

/// A Rust slice as a [`HostArray`].
pub struct NativeArray<'a, T>(&'a [Cell<T>]);

impl<'a, T> NativeArray<'a, T> {
    /// Lends `elements` to a call.
    pub fn new(elements: &'a mut [T]) -> Self {
        Self(Cell::from_mut(elements).as_slice_of_cells())
    }

    /// Lends elements that others may refer to as well.
    pub fn of_cells(elements: &'a [Cell<T>]) -> Self {
        Self(elements)
    }
}

impl<T: Copy> HostArray<T> for NativeArray<'_, T> {
    fn length(&self) -> usize {
        self.0.len()
    }

    fn identity(&self) -> usize {
        self.0.as_ptr().addr()
    }

    fn pin(&self, _: Access, visit: &mut dyn FnMut(&[Cell<T>])) -> Result<()> {
        visit(self.0);
        Ok(())
    }

    fn read(&self, start: usize, to: &mut [T]) -> Result<()> {
        let from = &self.0[start..][..to.len()];
        to.iter_mut().zip(from).for_each(|(to, from)| *to = from.get());
        Ok(())
    }
}

/// A view of a host array that is known to lie inside it.
#[derive(Clone, Copy)]
pub struct Operand<'a, T> {
    pub(crate) name: &'static str,
    pub(crate) array: &'a dyn HostArray<T>,
    view: Strided,
}

impl<'a, T: Copy> Operand<'a, T> {
    /// Checks `view` against the array. `name` is the argument's, for messages.
    pub fn new(name: &'static str, array: &'a dyn HostArray<T>, view: Strided) -> Result<Self> {
        require!(
            view.fits(array.length()),
            "{name} has length {}, but {} from offset {} needs length {}",
            array.length(),
            describe(view),
            view.span().start,
            view.span().end
        );
        Ok(Self { name, array, view })
    }

    /// Where the elements lie.
    pub fn view(&self) -> Strided {
        self.view
    }

    /// See [`Strided::transposed`].
    #[must_use]
    pub fn transposed(self) -> Self {
        Self { view: self.view.transposed(), ..self }
    }

    /// See [`Strided::slice`].
    #[must_use]
    pub fn slice(self, batch: &Range<usize>, rows: &Range<usize>, cols: &Range<usize>) -> Self {
        Self { view: self.view.slice(batch, rows, cols), ..self }
    }

    /// See [`Strided::distinct`].
    #[must_use]
    pub fn distinct(self) -> Self {
        Self { view: self.view.distinct(), ..self }
    }

    /// See [`Strided::by_lines`].
    #[must_use]
    pub fn by_lines(self) -> Self {
        Self { view: self.view.by_lines(), ..self }
    }

    /// Runs `visit` on the whole array while it is pinned. The view fits the slice it is given.
    pub fn pinned<R>(&self, access: Access, visit: impl FnOnce(&[Cell<T>]) -> R) -> Result<R> {
        let (mut visit, mut result) = (Some(visit), None);
        self.array.pin(access, &mut |cells| {
            assert!(self.view.fits(cells.len()), "{} changed its length", self.name);
            result = visit.take().map(|visit| visit(cells));
        })?;
        result.ok_or_else(|| Error::Internal(format!("{} was never pinned", self.name)))
    }
}

fn describe(view: Strided) -> String {
    let Strided { batch, rows, cols, .. } = view;
    let step = view.row_stride.abs().max(view.col_stride.abs());
    let one = if cols == 1 {
        format!("a vector of {rows} with increment {}", view.row_stride)
    } else if rows == 1 {
        format!("a vector of {cols} with increment {}", view.col_stride)
    } else {
        format!("a {rows} x {cols} matrix with leading dimension {step}")
    };
    if batch == 1 { one } else { format!("{one}, {batch} times at stride {},", view.batch_stride) }
}

/// An [`Operand`] in which no element appears twice, so that threads can write its parts at once.
#[derive(Clone, Copy)]
pub struct Output<'a, T>(pub(crate) Operand<'a, T>);

impl<'a, T: Copy> Output<'a, T> {
    /// A view that holds an element twice is the caller's bug.
    pub fn new(operand: Operand<'a, T>) -> Result<Self> {
        assert_eq!(overlap::repeated_index(operand.view)?, None);
        Ok(Self(operand))
    }

    /// See [`Strided::transposed`].
    #[must_use]
    pub fn transposed(self) -> Self {
        Self(self.0.transposed())
    }

    /// See [`Strided::slice`].
    #[must_use]
    pub fn slice(self, batch: &Range<usize>, rows: &Range<usize>, cols: &Range<usize>) -> Self {
        Self(self.0.slice(batch, rows, cols))
    }

    /// See [`Strided::by_lines`].
    #[must_use]
    pub fn by_lines(self) -> Self {
        Self(self.0.by_lines())
    }
}

impl<'a, T> Deref for Output<'a, T> {
    type Target = Operand<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
