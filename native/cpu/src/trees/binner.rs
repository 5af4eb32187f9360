//! Bins the rows of some chunks into a page.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use firesteel_core::rows::{Chunk, Kind};
use firesteel_core::tree::{Binning, PageLayout};
use firesteel_core::{Element, Precision, Result, ranges, zeroed};

use crate::simd::vectorized;

/// The dense rows whose values of one feature are compared with its thresholds together.
const BLOCK: usize = 64;
/// With more bins, a search is quicker than comparing with every threshold.
const MOST_COMPARED: u32 = 128;

/// A page that is being written.
pub struct Binner<'a> {
    binning: &'a Binning,
    /// The page as it is so far.
    layout: PageLayout,
    labels: Vec<f64>,
    weights: Vec<f64>,
    pointers: Vec<u32>,
    features: Vec<u32>,
    bins: Vec<u16>,
}

impl<'a> Binner<'a> {
    /// Starts a page that has this layout, or one with fewer entries if it is sparse.
    pub fn new(binning: &'a Binning, layout: PageLayout) -> Self {
        let (labels, weights, features) = Default::default();
        let bins = Vec::with_capacity(layout.entries);
        Self { binning, layout, labels, weights, pointers: vec![0], features, bins }
    }

    /// Adds a chunk's rows. If they are renumbered, `declared` has the user's number of each column.
    /// A chunk of rows of weight 0 does not store those weights.
    pub fn add(
        &mut self,
        chunk: Chunk<'_>,
        declared: Option<&[u32]>,
        has_weight: bool,
    ) -> Result<()> {
        self.labels.extend(chunk.targets().map(|it| it.label));
        self.weights.extend(chunk.targets().map(|it| if has_weight { it.weight } else { 0.0 }));
        match (chunk.layout.kind, chunk.layout.precision) {
            (Kind::Dense, Precision::Single) => vectorized!(self.add_dense::<f32>(chunk)),
            (Kind::Dense, Precision::Double) => vectorized!(self.add_dense::<f64>(chunk)),
            (Kind::Sparse, Precision::Single) => self.add_sparse::<f32>(chunk, declared),
            (Kind::Sparse, Precision::Double) => self.add_sparse::<f64>(chunk, declared),
        }
    }

    #[inline(always)]
    fn add_dense<T: Element>(&mut self, chunk: Chunk<'_>) -> Result<()> {
        let (Binning { width, features, .. }, start) = (self.binning, self.bins.len());
        self.bins.resize(start + chunk.layout.rows * features.len(), 0);
        for rows in ranges(0..chunk.layout.rows, BLOCK) {
            let stored = &chunk.values::<T>()[rows.start * width..rows.end * width];
            let page = &mut self.bins[start + rows.start * features.len()..];
            for (place, feature) in features.iter().enumerate() {
                let (mut values, mut bins) = ([0.0; BLOCK], [0u64; BLOCK]);
                for (value, row) in values.iter_mut().zip(stored.chunks_exact(*width)) {
                    *value = row[feature.column as usize].to_f64();
                }
                if feature.is_categorical() || feature.bins > MOST_COMPARED {
                    for (bin, &value) in bins.iter_mut().zip(&values) {
                        *bin = self.binning.bin(feature, value)?.into();
                    }
                } else {
                    for &threshold in self.binning.thresholds_of(feature) {
                        for (bin, &value) in bins.iter_mut().zip(&values) {
                            *bin = bin.wrapping_add(u64::from(threshold < value));
                        }
                    }
                }
                for (row, &bin) in page.chunks_exact_mut(features.len()).zip(&bins) {
                    row[place] = bin as u16;
                }
            }
        }
        Ok(())
    }

    fn add_sparse<T: Element>(&mut self, chunk: Chunk<'_>, declared: Option<&[u32]>) -> Result<()> {
        let (features, is_sparse) = (&self.binning.features, self.layout.is_sparse);
        for span in chunk.spans() {
            let start = self.bins.len();
            if !is_sparse {
                self.bins.extend(features.iter().map(|it| it.zero_bin as u16));
            }
            for (&column, value) in
                chunk.columns()[span.clone()].iter().zip(&chunk.values::<T>()[span])
            {
                let column = declared.map_or(column, |all| all[column as usize]);
                let Some(place) = self.binning.find(column) else { continue };
                let bin = self.binning.bin(&features[place], value.to_f64())?;
                if !is_sparse {
                    self.bins[start + place] = bin as u16;
                } else if bin != features[place].zero_bin {
                    self.features.push(place as u32);
                    self.bins.push(bin as u16);
                }
            }
            self.pointers.push(self.features.len() as u32);
        }
        Ok(())
    }

    /// The page's layout and its bytes.
    pub fn finish(self) -> Result<(PageLayout, Vec<u64>)> {
        fn put<T: Pod>(from: &[T], to: &mut [u8]) {
            to.copy_from_slice(&cast_slice(from)[..to.len()]);
        }
        let layout = PageLayout { entries: self.bins.len(), ..self.layout };
        let (parts, mut words) = (layout.parts(), zeroed::<u64>(layout.bytes() / 8)?);
        let bytes: &mut [u8] = cast_slice_mut(&mut words);
        put(&self.labels, &mut bytes[parts.labels]);
        put(&self.weights, &mut bytes[parts.weights]);
        put(&self.pointers, &mut bytes[parts.pointers]);
        put(&self.features, &mut bytes[parts.features]);
        if layout.bin_bytes == 2 {
            put(&self.bins, &mut bytes[parts.bins]);
        } else {
            bytes[parts.bins].iter_mut().zip(self.bins).for_each(|(to, bin)| *to = bin as u8);
        }
        Ok((layout, words))
    }
}
