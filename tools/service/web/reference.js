// The routes, from the service's OpenAPI description.

import { get } from "./api.js";
import { facts, h } from "./dom.js";
import { saveButton } from "./exploration.js";
import { subject } from "./frame.js";

export async function referenceView(show, signal) {
  const { paths, components } = await get("openapi.json", signal);
  const groups = new Map();
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      const [tag] = operation.tags;
      groups.set(tag, [...(groups.get(tag) ?? []), routeOf(method, path, operation, components.schemas)]);
    }
  }
  const sections = [...groups].map(([tag, routes]) => [h("h2", tag), routes]);
  const hint = h(".line", "Every route needs the header Authorization: Bearer TOKEN.");
  show(subject("API", saveButton("OpenAPI", "openapi.json", "openapi.json"), hint), h(".page.reference", sections));
}

function routeOf(method, path, { description, parameters = [], requestBody }, schemas) {
  const body = requestBody?.content["application/json"]?.schema.$ref.split("/").pop();
  const inputs = [
    ...parameters.filter((parameter) => parameter.in === "query").map(({ name, schema }) => [`?${name}`, schema]),
    ...Object.entries(schemas[body]?.properties ?? {}),
  ];
  const explained = inputs.map(([name, schema]) => {
    const fallback = schema.default != null && h("span.dim", ` By default ${JSON.stringify(schema.default)}.`);
    return [name, h("span", h("span.mono.dim", typeOf(schema)), " ", schema.description, fallback)];
  });
  const summary = h("summary", h("b.mono", method.toUpperCase()), h("span.mono", path), h("span", description));
  return h("details", summary, inputs.length ? facts(Object.fromEntries(explained)) : h("p.dim", "No parameters."));
}

function typeOf(schema) {
  if (schema.anyOf) return schema.anyOf.map(typeOf).filter((type) => type !== "null").join(" | ");
  if (schema.enum) return schema.enum.join(" | ");
  return schema.items ? `[${typeOf(schema.items)}]` : (schema.type ?? "object");
}
