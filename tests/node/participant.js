// A payments participant written from docs/wire-format.md alone: node participant.js URL NAME
import { randomUUID } from "node:crypto";
import amqp from "amqplib";

const [url, name] = process.argv.slice(2);
const queue = `sagafsm.commands.${name}`;

// A real service keeps these in its database, in the same transaction as the money.
const charges = new Map();
const blocked = new Set();

const handlers = new Map(Object.entries({
  charge({ key, payload }) {
    if (blocked.has(key)) return { outcome: "rejected", reason: "compensated" };
    if (Number(payload.amount) > 500) {
      return { outcome: "rejected", reason: "insufficient_funds", details: { limit: 500 } };
    }
    if (!charges.has(key)) {
      charges.set(key, `receipt-${randomUUID()}`);
      console.log(`charged ${payload.amount}`);
    }
    return { outcome: "succeeded", result: charges.get(key) };
  },
  refund({ step_key, step_outcome, payload, cause }) {
    if (step_outcome === "succeeded" && !charges.has(step_key) && !blocked.has(step_key)) {
      return { outcome: "rejected", reason: "no_record" };
    }
    blocked.add(step_key);
    if (charges.delete(step_key)) console.log(`refunded ${payload.amount}: ${cause.reason}`);
    return { outcome: "succeeded" };
  },
}));

function answer(command) {
  const handler = handlers.get(command.command);
  if (!handler) return { outcome: "unavailable", reason: "no_handler" };
  try {
    return handler(command);
  } catch (error) {
    return { outcome: "doubt", reason: "error", details: String(error) };
  }
}

const channel = await (await amqp.connect(url)).createConfirmChannel();
await channel.assertQueue(queue, { durable: true });
await channel.assertQueue(`${queue}.dead`, { durable: true });
await channel.prefetch(16);

function forward(message, to, body, headers) {
  const options = { persistent: true, contentType: "application/cloudevents+json", headers };
  channel.sendToQueue(to, body, options, (error) =>
    error ? channel.nack(message) : channel.ack(message));
}

await channel.consume(queue, (message) => {
  let event;
  try {
    event = JSON.parse(message.content);
    if (event.type !== "sagafsm.command" || !event.data.key || !message.properties.replyTo) {
      throw new Error("not a command");
    }
  } catch (error) {
    const headers = { "sagafsm-reason": `malformed: ${error.message}` };
    return forward(message, `${queue}.dead`, message.content, headers);
  }
  const { key, attempt, redelivered } = event.data;
  const uncertain = Boolean(message.fields.redelivered || redelivered);
  const reply = {
    specversion: "1.0",
    id: randomUUID(),
    source: `/${name}`,
    type: "sagafsm.reply",
    traceparent: event.traceparent,
    data: { key, attempt, uncertain, ...answer(event.data) },
  };
  forward(message, message.properties.replyTo, Buffer.from(JSON.stringify(reply)));
});
console.log("Ready");
