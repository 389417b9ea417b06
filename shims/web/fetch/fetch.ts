import { isDenialError } from "../../internal/denial.ts";
import { Body, isFixed, open } from "./body.ts";
import { type Fetched, fetchOverHttp, isHttp } from "./http.ts";
import { checkIntegrity } from "./integrity.ts";
import { fetchLocally } from "./local.ts";
import { type RequestInput, type RequestState, toRequestState } from "./request.ts";
import { type Response, responseWith } from "./response.ts";
import { readAll, type Source } from "./source.ts";
import { withoutFragment } from "./webidl.ts";

/** Closes the connections of responses that were dropped unread. */
let dropped: FinalizationRegistry<Source> | undefined;

export async function fetch(input: RequestInput, init?: RequestInit): Promise<Response> {
  const request = toRequestState(input, init);
  const { signal, url } = request;
  if (signal?.aborted) {
    request.body?.stream.cancel(signal.reason).catch(() => {});
    throw signal.reason;
  }
  try {
    const { status, statusText, headers, content, movedTo } = await obtain(request);
    headers.immutable = true;
    return responseWith({
      type: movedTo && movedTo.origin !== url.origin ? "cors" : "basic",
      url: withoutFragment(movedTo ?? url),
      redirected: movedTo !== undefined,
      status,
      statusText,
      headers,
      body: content && new Body(isFixed(content) ? content : asResponseBody(content, signal)),
    });
  } catch (cause) {
    throw signal?.aborted ? signal.reason : networkError(cause);
  }
}

/** A refusal by the policy shows through, since many a snippet prints only the message. */
function networkError(cause: unknown): TypeError {
  if (!isDenialError(cause)) return new TypeError("fetch failed", { cause });
  return Object.assign(new TypeError(`fetch failed: ${cause.message}`, { cause }), { code: "EACCES" });
}

async function obtain(request: RequestState): Promise<Fetched> {
  const fetched = await (isHttp(request.url) ? fetchOverHttp(request) : fetchLocally(request));
  if (request.integrity) {
    const bytes = await readAll(open(fetched.content ?? new Uint8Array()));
    checkIntegrity(bytes, request.integrity);
    fetched.content &&= bytes;
  }
  request.signal?.throwIfAborted();
  return fetched;
}

function asResponseBody(source: Source, signal: AbortSignal | null): Source {
  const body: Source = {
    givesAway: source.givesAway,
    length: source.length,
    async read() {
      try {
        signal?.throwIfAborted();
        return await source.read();
      } catch (cause) {
        void source.cancel(cause);
        throw signal?.aborted ? signal.reason : new TypeError("terminated", { cause });
      }
    },
    cancel: (reason) => source.cancel(reason),
  };
  dropped ??= new FinalizationRegistry((unread) => void unread.cancel());
  dropped.register(body, source);
  return body;
}
