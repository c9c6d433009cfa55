import type { ErrorObject } from 'ajv';
import { messageOf } from '../system/errors.ts';
import { decodeText } from '../system/text.ts';

export interface Schema<T> {
  readonly name: string;
  readonly validate: ((value: unknown) => value is T) & { errors?: ErrorObject[] | null };
}

export type Parsed<T> =
  | { readonly value: T; readonly problem?: undefined }
  /** `error` is the rule that was broken, if it was the schema that objected. */
  | { readonly value?: undefined; readonly problem: string; readonly error?: ErrorObject };

/** A problem names the field at fault and the rule that it breaks. */
export function checkValue<T>({ validate }: Schema<T>, value: unknown): Parsed<T> {
  if (validate(value)) return { value };
  const [error] = validate.errors ?? [];
  const { additionalProperty, allowedValue, allowedValues } = error?.params ?? {};
  const subject = additionalProperty ?? allowedValue ?? allowedValues?.join(', ');
  const rule = subject === undefined ? error?.message : `${error?.message} (${subject})`;
  return { problem: `${error?.instancePath || 'the document'} ${rule}`, error };
}

export function parseJson<T>(
  schema: Schema<T>,
  bytes: Uint8Array,
  upgrade: (stored: unknown) => unknown = (stored) => stored,
): Parsed<T> {
  try {
    return checkValue(schema, upgrade(JSON.parse(decodeText(bytes, 'it'))));
  } catch (error) {
    return { problem: messageOf(error) };
  }
}
