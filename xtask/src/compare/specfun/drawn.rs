//! Races on freshly drawn arguments: the functions that have slice forms, and Marcum's inverses.

use super::{NATIVE_PEERS, ROUNDS, run_here, run_native, rust_forms};
use crate::accuracy::cases::{Arguments, Call, Case, FUNCTIONS, Region};
use crate::compare::{Options, Peer, Row, Section, seconds_per_call};
use anyhow::{Context, Result};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use specfun::*;
use std::path::{Path, PathBuf};

/// Too many for a branch predictor to learn, and few enough to stay in the cache.
const VALUES: usize = 1 << 15;
/// Each Marcum inverse takes microseconds.
const INVERSES: usize = 200;

type Fill = fn(f64, &[f64], &mut [f64]) -> Result<(), Error>;

/// The function, its slice form and its orders.
const BESSEL: [(&str, Fill, &[f64]); 7] = [
    ("bessel_j", bessel_j_into, &[0.0, 1.0]),
    ("bessel_y", bessel_y_into, &[0.0, 1.0]),
    ("bessel_i", bessel_i_into, &[0.0, 1.0]),
    ("bessel_k", bessel_k_into, &[0.0, 1.0]),
    ("bessel_i_scaled", bessel_i_scaled_into, &[0.0, 1.0]),
    ("bessel_k_scaled", bessel_k_scaled_into, &[0.0, 1.0]),
    ("bessel_i_ratio", bessel_i_ratio_into, &[0.0]),
];

type Draw = fn(&mut Xoshiro256PlusPlus) -> f64;
const POSITIVE: Draw = |rng| 10f64.powf(rng.random_range(-1.0..2.0));
const SIGNED: Draw = |rng| rng.random_range(-6.0..6.0);

const OTHERS: [(&str, Fill, Draw); 3] = [
    ("erfc", |_, x, out| erfc_into(x, out), SIGNED),
    ("gaussian_q", |_, x, out| gaussian_q_into(x, out), SIGNED),
    ("ln_gamma", |_, x, out| ln_gamma_into(x, out), POSITIVE),
];

/// Drawn arguments, also as a case file for the peers that are other programs.
struct Sample {
    region: Region,
    file: PathBuf,
}

impl Sample {
    fn new(folder: &Path, name: &str, arity: usize, args: Vec<Arguments>) -> Result<Self> {
        let file = folder.join(name).with_extension("csv");
        let mut text = format!("region{},value,cond\n", ",x".repeat(arity));
        for args in &args {
            let cells: Vec<_> = args[..arity].iter().map(f64::to_string).collect();
            text += &format!("drawn,{},0,1\n", cells.join(","));
        }
        std::fs::write(&file, text)?;
        let cases = args.into_iter().map(|args| Case {
            args,
            value: 0.0,
            cond: None,
        });
        let region = Region {
            name: "drawn".into(),
            cases: cases.collect(),
        };
        Ok(Self { region, file })
    }

    /// Our time for one call, and that of the fastest peer in Rust, C or C++.
    fn race(&self, program: &Path, name: &str, call: Call) -> Result<(f64, Peer)> {
        let (mut ours, mut peers) = (f64::MAX, Vec::new());
        for _ in 0..ROUNDS {
            ours = ours.min(run_here(call, &self.region).seconds);
            for (peer, form) in rust_forms(name) {
                peers.push((peer, run_here(form, &self.region).seconds));
            }
            // Promotion to long double only ever costs time.
            for (key, peer) in NATIVE_PEERS.into_iter().filter(|peer| peer.0 != "boost") {
                let runs = run_native(program, key, &self.file)?;
                peers.extend(runs.iter().map(|run| (peer, run.seconds)));
            }
        }
        let fastest = peers.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        let (peer, seconds) = fastest.with_context(|| format!("no peer has {name}"))?;
        Ok((
            ours,
            Peer {
                name: peer.into(),
                seconds,
            },
        ))
    }
}

pub fn slices(options: &Options, program: &Path) -> Result<Section> {
    let (folder, mut rng) = (tempfile::tempdir()?, Xoshiro256PlusPlus::seed_from_u64(1));
    let bessel = BESSEL.into_iter().flat_map(|(name, fill, orders)| {
        orders
            .iter()
            .map(move |&nu| (name, fill, Some(nu), POSITIVE))
    });
    let others = OTHERS.map(|(name, fill, draw)| (name, fill, None, draw));
    let mut rows = Vec::new();
    for (name, fill, order, draw) in bessel.chain(others) {
        let function = FUNCTIONS.iter().find(|f| f.name == name).context(name)?;
        let x: Vec<f64> = (0..VALUES).map(|_| draw(&mut rng)).collect();
        let args = x
            .iter()
            .map(|&x| [order.unwrap_or(x), x, 0.0, 0.0])
            .collect();
        let sample = Sample::new(folder.path(), name, function.arity, args)?;
        let (single, native) = sample.race(program, name, function.call)?;
        let scipy = options.python_peer("specfun_peers.py", &[&sample.file.display()])?;
        let peer = if scipy.seconds < native.seconds {
            scipy
        } else {
            native
        };
        let mut out = vec![0.0; VALUES];
        let slice = seconds_per_call(|| fill(order.unwrap_or(0.0), &x, &mut out)) / VALUES as f64;
        let order = order.map(|nu| format!(", order {nu}")).unwrap_or_default();
        rows.extend([("", single), ("_into", slice)].map(|(suffix, ours)| Row {
            case: format!("`{name}{suffix}`{order}"),
            ours,
            peer: Peer {
                name: peer.name.clone(),
                seconds: peer.seconds,
            },
        }));
    }
    let method = format!(
        "The time per value over {VALUES} random x: uniform on (-6, 6) for `erfc` and `gaussian_q`, and\n\
         log-uniform on (0.1, 100) for the others. SciPy, with `out=`, joins the peers above. Each uses\n\
         its own form for that order, and counts whatever its accuracy."
    );
    Ok(Section::new("Special functions in bulk", &method, rows))
}

pub fn marcum_inverses(program: &Path) -> Result<Section> {
    let (folder, mut rng) = (tempfile::tempdir()?, Xoshiro256PlusPlus::seed_from_u64(1));
    let points = [(); INVERSES].map(|()| {
        let (m, a): (f64, f64) = (rng.random_range(0.5..10.0), rng.random_range(0.5..10.0));
        let b = (2.0 * m + a * a).sqrt() + rng.random_range(-1.0..4.0);
        [m, a, b, marcum_q(m, a, b)]
    });
    let inverses: [(&str, Call, [usize; 2]); 3] = [
        (
            "marcum_q_inv_b",
            |&[m, a, q, _]| marcum_q_inv_b(m, a, q),
            [0, 1],
        ),
        (
            "marcum_q_inv_a",
            |&[m, b, q, _]| marcum_q_inv_a(m, b, q),
            [0, 2],
        ),
        (
            "marcum_q_inv_m",
            |&[a, b, q, _]| marcum_q_inv_m(a, b, q),
            [1, 2],
        ),
    ];
    let mut rows = Vec::new();
    for (name, call, [first, second]) in inverses {
        let args = points
            .iter()
            .map(|p| [p[first], p[second], p[3], 0.0])
            .collect();
        let (ours, peer) = Sample::new(folder.path(), name, 3, args)?.race(program, name, call)?;
        rows.push(Row {
            case: format!("`{name}`"),
            ours,
            peer,
        });
    }
    let method = "The order and a are uniform on (0.5, 10), and b is from 1 below to 4 above the root mean\n\
                  square. The peers solve the noncentral chi-squared law for the same argument.";
    Ok(Section::new("Inverses of Marcum Q", method, rows))
}
