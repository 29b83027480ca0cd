//! Each thread is named after what it waits for, and waits until the program ends.
use std::sync::{mpsc, Arc, Barrier, Condvar, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

const LIFE: Duration = Duration::from_millis(600);

fn start(name: &str, body: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(body).unwrap();
}

/// A condition variable waits for the number of its notifications, and a mutex for the value 2.
fn wait_after_notifications(name: &str, notifications: usize) {
    start(name, move || {
        let (mutex, condition) = (Mutex::new(()), Condvar::new());
        (0..notifications).for_each(|_| condition.notify_one());
        drop(condition.wait_while(mutex.lock().unwrap(), |_| true));
    });
}

fn main() {
    let mutex = Arc::new(Mutex::new(0));
    let held = mutex.lock().unwrap();
    let wanted = mutex.clone();
    start("mutex", move || *wanted.lock().unwrap() += 1);

    let (for_reader, for_writer) = (Arc::new(RwLock::new(0)), Arc::new(RwLock::new(0)));
    let (written, read) = (for_reader.write().unwrap(), for_writer.read().unwrap());
    let (reader, writer) = (for_reader.clone(), for_writer.clone());
    start("reader", move || drop(reader.read()));
    start("writer", move || drop(writer.write()));

    wait_after_notifications("condvar", 0);
    wait_after_notifications("condvar_at_two", 2);
    let (sender, receiver) = mpsc::channel::<u8>();
    start("channel", move || receiver.iter().for_each(drop));
    start("barrier", || drop(Barrier::new(2).wait()));
    start("parked", || loop {
        thread::park();
    });

    thread::sleep(Duration::from_millis(50));
    let begun = Instant::now();
    thread::sleep(LIFE);
    println!("at_least {}", begun.elapsed().as_secs_f64());
    std::mem::forget((held, written, read, sender));
}
