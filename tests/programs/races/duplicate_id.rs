// SPDX-License-Identifier: MIT
// An id is loaded and stored atomically, but not in one step.
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

static NEXT: AtomicU64 = AtomicU64::new(0);

fn take() -> Vec<u64> {
    let mut ids = Vec::new();
    for _ in 0..6 {
        let id = NEXT.load(SeqCst);
        //+ eprintln!("taking {id}");
        (0..300_000u64).fold(id, |sum, i| black_box(sum.wrapping_mul(31) ^ i));
        NEXT.store(id + 1, SeqCst);
        ids.push(id);
    }
    ids
}

fn main() {
    let threads = [std::thread::spawn(take), std::thread::spawn(take)];
    println!("{:?}", threads.map(|thread| thread.join().unwrap()));
    std::process::exit((NEXT.load(SeqCst) != 12).into());
}
