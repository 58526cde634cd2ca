// What `audit_panel` in fac/pages/panels.py sends. These add to the interfaces of the same names in facts.d.ts.

interface Estimate {
  checked: number;
  accuracy: number | null;
  low: number | null;
  high: number | null;
}

interface Audit extends Estimate {
  number: number;
  drawn: number;
  names: (Estimate & { name: string; mistakes: string })[];
  summary: string;
  notes: string[];
}

interface Facts {
  audit: { audits: Audit[]; unanswered: number[] };
}

interface Overview {
  audits: number;
}

interface Order {
  is_blind?: boolean;
}
