//! Takes the sample from which trees find their thresholds.

use std::collections::BTreeMap;

use firesteel_core::device::Platform;
use firesteel_core::passes::{Sample, Sampled, SampledValue};
use firesteel_core::rows::{Chunk, Kind};
use firesteel_core::tree::TreeWork;
use firesteel_core::{Precision, Result, require};
use parking_lot::Mutex;

use crate::Context;
use crate::dataset::Partition;

/// The values that a device gathers at a time.
const GATHERED: usize = 1 << 20;

impl<P: Platform> Context<P> {
    pub(in crate::dataset) fn sample(
        &self,
        partitions: &[&Partition<P>],
        pass: &Sample,
        threads: usize,
    ) -> Result<Sampled> {
        require!(
            partitions.iter().all(|it| it.width == pass.width),
            "rows lack {} features",
            pass.width
        );
        let training =
            (0..).zip(partitions).filter(|(index, it)| !it.validates(*index, pass.validating));
        let all =
            training.map(|(_, &it)| Ok((it, it.positioned_runs()?))).collect::<Result<Vec<_>>>()?;
        // A device gathers dense rows. Sparse ones are read whole, as they will be for their bins.
        let (mut on_devices, mut others) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (partition, runs) in &all {
            let chosen = pass.positions(partition.number, partition.all_rows());
            for run in runs {
                for (chunk, positions) in run.run.chunks.iter().zip(&run.positions) {
                    let (count, last) = (chunk.layout.rows, positions.get(chunk.layout.rows - 1));
                    let near = &chosen[chosen.partition_point(|&it| it < positions.get(0))..];
                    let rows = near
                        .iter()
                        .take_while(|&&it| it <= last)
                        .filter_map(|&it| positions.find(it, count));
                    match run.dense_on_device(chunk) {
                        Some((device, region)) => {
                            on_devices
                                .entry(device)
                                .or_default()
                                .extend(rows.map(|row| (chunk.layout, region.placed(), row)));
                        }
                        None => others.push(((*partition, run), chunk, rows.collect::<Vec<_>>())),
                    }
                }
            }
        }
        others.retain(|(.., rows)| !rows.is_empty());

        let at_once = GATHERED.min(pass.most);
        let each = 8 * others.iter().map(|it| it.1.bytes).fold(0, usize::max);
        let (claim, threads) =
            self.claim_buffers(3 * size_of::<SampledValue>() * pass.most, each, threads)?;
        let _promise = claim.promise()?;
        let sampled = Mutex::new(Sampled { most: pass.most, ..Sampled::default() });
        let add = |values: Vec<_>| sampled.lock().add(values.len(), values);
        let read = |index: usize| {
            let (run, chunk, rows) = &others[index];
            self.inspect(*run, chunk, |chunk, declared| {
                Ok(values_of(pass, chunk, declared, rows, run.1.has_weight))
            })
            .map(add)
        };
        self.cpu.workers.map(threads, others.len(), read).into_iter().collect::<Result<()>>()?;
        for (device, rows) in on_devices {
            for rows in rows.chunks(at_once.div_ceil(pass.columns.len())) {
                let gathered: Vec<f64> = self.run_tree_work(
                    device,
                    &TreeWork::Gather(pass.width, pass.columns.clone(), rows),
                )?;
                let mut values = Vec::with_capacity(gathered.len());
                for row in gathered.chunks(pass.columns.len() + 1) {
                    extend(
                        &mut values,
                        pass.columns.clone().zip(row.iter().copied()),
                        row[row.len() - 1],
                    );
                }
                add(values);
            }
        }
        Ok(sampled.into_inner())
    }
}

fn extend(values: &mut Vec<SampledValue>, row: impl Iterator<Item = (usize, f64)>, weight: f64) {
    let stored = row.filter(|&(_, value)| value != 0.0);
    values.extend(stored.map(|(column, value)| SampledValue {
        column: column as u64,
        value,
        weight,
    }));
}

fn values_of(
    pass: &Sample,
    chunk: Chunk<'_>,
    declared: Option<&[u32]>,
    rows: &[usize],
    has_weight: bool,
) -> Vec<SampledValue> {
    let value = |at: usize| match chunk.layout.precision {
        Precision::Single => chunk.values::<f32>()[at].into(),
        Precision::Double => chunk.values::<f64>()[at],
    };
    let (targets, spans): (Vec<_>, Vec<_>) = (chunk.targets().collect(), chunk.spans().collect());
    let (mut values, columns) = (Vec::new(), chunk.columns());
    for &row in rows {
        let weight = if has_weight { targets[row].weight } else { 0.0 };
        if chunk.layout.kind == Kind::Dense {
            let all = pass.columns.clone().map(|column| (column, value(row * pass.width + column)));
            extend(&mut values, all, weight);
        } else {
            let column =
                |at: usize| declared.map_or(columns[at], |all| all[columns[at] as usize]) as usize;
            let all = spans[row].clone().map(|at| (column(at), value(at)));
            extend(&mut values, all.filter(|it| pass.columns.contains(&it.0)), weight);
        }
    }
    values
}
