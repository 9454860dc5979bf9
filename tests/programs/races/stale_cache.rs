// SPDX-License-Identifier: MIT
// A reader fills a cache from a value that a writer has replaced meanwhile.
use std::hint::black_box;
use std::sync::Mutex;

static STATE: Mutex<(u64, Option<u64>)> = Mutex::new((0, None));

fn compute(steps: u64) {
    (0..steps).fold(1u64, |sum, i| black_box(sum.wrapping_mul(31) ^ i));
}

fn main() {
    let reader = std::thread::spawn(|| {
        let value = STATE.lock().unwrap().0;
        //+ eprintln!("caching {value}");
        compute(600_000);
        STATE.lock().unwrap().1 = Some(value);
    });
    for value in 1..=8 {
        compute(50_000);
        //+ eprintln!("storing {value}");
        *STATE.lock().unwrap() = (value, None);
    }
    reader.join().unwrap();
    let (value, cached) = *STATE.lock().unwrap();
    println!("{value} {cached:?}");
    std::process::exit(cached.is_some_and(|old| old != value).into());
}
