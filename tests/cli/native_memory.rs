//! What compression and key derivation hold outside V8 counts toward the memory limit.

use kit::project::{Project, Run};

/// Past the limit of 32 MB, yet short of the supervisor's backstop, so the worker's own count must notice.
const BOMBS: &str = "
    const zlib = require('zlib');
    const repeated = (member) => Buffer.concat(Array(48).fill(member));
    const gzip = repeated(zlib.gzipSync(Buffer.alloc(2 ** 20)));
    const zstd = repeated(zlib.zstdCompressSync(Buffer.alloc(2 ** 20)));
    const packer = zlib.createDeflate({ level: 1 });
    for (let megabytes = 0, zeros = Buffer.alloc(2 ** 20); megabytes < 48; megabytes++) packer.write(zeros);
    const deflate = await require('stream/consumers').buffer(packer.end());
    const inflating = () => new Blob([deflate]).stream().pipeThrough(new DecompressionStream('deflate'));
    console.log('made');";

fn run(code: &str) -> Run {
    Project::new().run_with(&["--memory-mb", "32"], &format!("{BOMBS}\n{code}"))
}

#[test]
fn holding_too_much_ends_as_memory() {
    for code in [
        "zlib.gunzipSync(gzip)",
        "zlib.zstdDecompressSync(zstd)",
        "await new Promise((resolve) => zlib.gunzip(gzip, resolve))",
        "await new Response(inflating()).bytes()",
        "globalThis.open = Array.from({ length: 200 }, () => zlib.createGzip()); for (const one of open) one.flush()",
        "require('crypto').scryptSync('a', 'b', 8, { N: 2 ** 16, r: 6, maxmem: 2 ** 30 })",
    ] {
        let run = run(code);
        assert_eq!(run.kind(), "memory", "{code}: {}", run.text());
        assert!(run.text().contains("made"), "{code}: {}", run.text());
    }
}

#[test]
fn the_same_data_can_be_streamed() {
    let code = "
        let [node, web] = [0, 0];
        for await (const chunk of zlib.createGunzip().end(gzip)) node += chunk.length;
        for await (const chunk of inflating()) web += chunk.length;
        return [node / 2 ** 20, web / 2 ** 20]";
    assert_eq!(run(code).value(), serde_json::json!([48, 48]));
}

#[test]
fn finished_and_abandoned_compressors_are_not_counted() {
    let code = "
        const gzipLater = require('util').promisify(zlib.gzip);
        const noise = require('crypto').randomBytes(5000);
        const all = await Promise.all(Array.from({ length: 300 }, () => gzipLater(noise)));
        for (let count = 0; count < 300; count++) await new Promise((resolve) => zlib.createGzip().flush(resolve));
        return all.length";
    assert_eq!(run(code).value(), 300);
}
