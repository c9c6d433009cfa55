// Imported by *.schema.ts files alone. The build replaces each of those by its compiled validators, so
// they export nothing at run time but schemas. Their other exports are for other *.schema.ts files.
import {
  type Static,
  type TNull,
  type TObject,
  type TProperties,
  type TSchema,
  type TUnion,
  type TUnsafe,
  Type,
} from '@sinclair/typebox';
import { Ajv, type ValidateFunction } from 'ajv';
import type { Schema } from './schema.ts';

export { type Static, Type };

export const AJV_OPTIONS = { allErrors: false, unicode: true, allowUnionTypes: true, logger: false } as const;

export class SchemaSource<T> implements Schema<T> {
  #compiled: ValidateFunction<T> | undefined;

  constructor(
    readonly name: string,
    readonly json: TSchema,
  ) {}

  get validate(): ValidateFunction<T> {
    this.#compiled ??= new Ajv(AJV_OPTIONS).compile<T>(this.json);
    return this.#compiled;
  }
}

/** The one source of a TypeScript type, its validator and `schemas/<name>.json`. */
export function defineSchema<S extends TSchema>(name: string, json: S): Schema<Static<S>> {
  return new SchemaSource(name, json);
}

/** An object with these properties and no others. */
export function Exact<P extends TProperties>(properties: P, description?: string): TObject<P> {
  return Type.Object(properties, { additionalProperties: false, ...(description && { description }) });
}

export function OneOf<const W extends readonly string[]>(...words: W): TUnsafe<W[number]> {
  return Type.Unsafe<W[number]>({ type: 'string', enum: words });
}

export function Nullable<S extends TSchema>(schema: S): TUnion<[S, TNull]> {
  return Type.Union([schema, Type.Null()]);
}

export const Count = Type.Integer({ minimum: 0 });

export const InstantShape = Exact({ at: Type.String(), boot: Type.String(), awake: Type.Number() });

export const IdentityShape = Exact({
  pid: Type.Integer({ minimum: 1 }),
  start: Type.String(),
  boot: Type.String(),
});

export const DriverShape = Exact({ identity: IdentityShape, children: Type.Array(IdentityShape) });

export const CheckShape = Exact({
  name: Type.String(),
  answer: OneOf('yes', 'no', 'unknown'),
  code: Nullable(Type.String()),
  reason: Type.String(),
  at: Type.String(),
  waived: Type.Optional(
    Type.Boolean({ description: 'It was no yes, but does not hold up what a person asked for.' }),
  ),
});
