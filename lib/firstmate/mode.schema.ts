import { defineSchema, Exact, type Static, Type } from '../custody/schema-source.ts';

const Accepted = Exact(
  {
    version: Type.Literal(1),
    digest: Type.String(),
    config: Type.Array(Type.String(), {
      description: 'The files in config/ that only their scripts would read.',
    }),
  },
  "The content of a checkout's scripts that the operator let us replace.",
);
export type Accepted = Static<typeof Accepted>;
export const acceptedSchema = defineSchema('checkout-accepted', Accepted);

const Beside = Exact(
  { version: Type.Literal(1), reason: Type.String() },
  "A checkout's own scripts are in charge, until it is installed into again.",
);
export type Beside = Static<typeof Beside>;
export const besideSchema = defineSchema('checkout-beside', Beside);
