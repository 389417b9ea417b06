import assert from "node:assert/strict";
import { randomBytes, randomFill, randomFillSync, randomInt, randomUUID, timingSafeEqual } from "node:crypto";
import { promisify } from "node:util";

assert.notDeepEqual(randomBytes(16), await promisify(randomBytes)(16));

const words = randomFillSync(new BigUint64Array(3), 1, 1);
assert.deepEqual([words[0], words[1] === 0n, words[2]], [0n, false, 0n]);
assert.notEqual((await promisify(randomFill)(new BigUint64Array(1)))[0], 0n);
assert.notEqual(crypto.getRandomValues(new BigUint64Array(1))[0], 0n);
assert.throws(() => crypto.getRandomValues(new Float32Array(1)), { name: "TypeMismatchError" });

assert.deepEqual(new Set(Array.from({ length: 1000 }, () => randomInt(-1, 2))), new Set([-1, 0, 1]));
assert.throws(() => randomInt(2, 2), { code: "ERR_OUT_OF_RANGE" });

assert.equal(new Set(Array.from({ length: 1000 }, () => randomUUID())).size, 1000);
assert.match(crypto.randomUUID(), /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);

assert.equal(timingSafeEqual(Buffer.from("ab"), Buffer.from("ab")), true);
assert.equal(timingSafeEqual(Buffer.from("ab"), Buffer.from("ac")), false);
assert.throws(() => timingSafeEqual(Buffer.alloc(1), Buffer.alloc(2)), { code: "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH" });
