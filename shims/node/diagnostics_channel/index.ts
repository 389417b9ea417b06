import { Channel, channel, hasSubscribers, type Name, type Subscriber } from "./channel.ts";
import { BoundedChannel, type NameOrChannels, TracingChannel } from "./tracing.ts";

export default {
  channel,
  hasSubscribers,
  subscribe: (name: Name, subscriber: Subscriber) => channel(name).subscribe(subscriber),
  unsubscribe: (name: Name, subscriber: Subscriber) => channel(name).unsubscribe(subscriber),
  tracingChannel: (given: NameOrChannels) => new TracingChannel(given),
  boundedChannel: (given: NameOrChannels) => new BoundedChannel(given),
  Channel,
  BoundedChannel,
};
