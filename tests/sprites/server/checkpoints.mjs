import { Refusal, readJson, reply, stream } from "../http.mjs";

function progress(response) {
  const send = stream(response);
  return (type, text) => send({ type, [type === "error" ? "error" : "data"]: text, time: new Date() });
}

async function save(sprite, id, fields) {
  await sprite.machine.save(id);
  sprite.checkpoints.unshift({ id, create_time: new Date(), is_auto: false, ...fields });
}

export const checkpointRoutes = {
  async "POST /checkpoint"({ sprite, request, response, faults }) {
    const { comment } = await readJson(request);
    const say = progress(response);
    say("info", "Creating checkpoint...");
    if (faults.checkpointError)
      say("error", faults.checkpointError.message ?? "failed to create checkpoint: disk full");
    if (faults.checkpointError || faults.cutStream) return response.end();
    const id = `v${++sprite.versions}`;
    await save(sprite, id, { comment, ...(faults.staleCreateTime && { create_time: new Date(Date.now() - 2e8) }) });
    if (!faults.checkpointWithoutId) say("info", `  ID: ${id}`);
    say("complete", faults.checkpointWithoutId ? "Done" : `Checkpoint ${id} created successfully`);
    response.end();
  },

  "GET /checkpoints"({ sprite, response }) {
    reply(response, 200, [{ id: "Current", create_time: new Date(), is_auto: false }, ...sprite.checkpoints]);
  },

  "GET /checkpoints/:id"({ sprite, response, documented }, id) {
    const checkpoint = sprite.checkpoints.find((each) => each.id === id);
    if (!checkpoint) throw new Refusal(documented ? 404 : 500, `failed to get checkpoint: ${id} does not exist`);
    reply(response, 200, checkpoint);
  },

  async "POST /checkpoints/:id/restore"({ sprite, response, faults }, id) {
    const say = progress(response);
    say("info", `Restoring from checkpoint ${id}...`);
    if (!sprite.checkpoints.some((each) => each.id === id)) {
      say("error", `failed to restore: checkpoint ${id} not found`);
    } else if (!faults.cutStream) {
      if (faults.preRestoreEntry) await save(sprite, `pre-restore-${id}-${Date.now()}`, { is_auto: true });
      await sprite.machine.restore(id);
      say("complete", `Restore from ${id} complete`);
    }
    if (!faults.restoreLeavesStreamOpen) response.end();
  },
};
