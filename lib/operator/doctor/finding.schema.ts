import { defineSchema, Exact, Nullable, OneOf, type Static, Type } from '../../custody/schema-source.ts';

const Finding = Exact({
  subject: Type.String(),
  level: OneOf('ok', 'warning', 'problem'),
  detail: Type.String(),
  fix: Nullable(Type.String()),
});
export type Finding = Static<typeof Finding>;

export const diagnosisSchema = defineSchema(
  'diagnosis',
  Exact({ findings: Type.Array(Finding) }, 'What fm-custody doctor prints.'),
);
