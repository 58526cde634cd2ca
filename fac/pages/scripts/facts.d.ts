// What the Python side of fac/pages sends. A row is an image's number in the run.

type Children = import("preact").ComponentChildren;

interface Category {
  id: number;
  name: string;
  named: boolean;
  empty: boolean; // whether it is that of the frames without an animal
  leastSure: number[]; // its most doubtful row, if it is empty
  born: number;
  junk: boolean;
  kept: boolean;
  sizes: number[];
  doubtful: number;
  unfamiliar: number;
  typical: number[];
  nearest: [id: number, gap: number][];
  suggested: [name: string, score: number][];
  fits: boolean;
  namesake: number | null; // the category that its suggested name would merge it with
}

interface Overview {
  version: string;
  rows: string;
  run: string;
  made: string;
  headline: string;
  sentences: string[];
  notes: string[];
  hasPhotos: boolean;
  isSurvey: boolean;
  sessions: number[];
  categories: Category[];
  statuses: string[];
  assigned: { categories: string; status: string; confidence: string }; // typed arrays by row, in base 64
  undone: number[];
  suggestedBy: string;
  checklist: string[];
}

interface Entry {
  number: number;
  text: string;
}

interface Question {
  kind: "merge" | "split" | "name" | "doubt" | "label";
  category: number;
  other: number;
  disagreement: string;
  size: number;
  images: number[];
  others: number[] | null;
}

interface Logged {
  entry: number;
  time: string;
  source: string;
  session: number;
  text: string;
  state: "holds" | "undone" | "waits" | "lost";
  reason: string;
}

interface Evidence {
  how: "labels" | "given" | "estimated" | "removed";
  categories: number;
  spread: [smallest: number, median: number, largest: number] | null;
  rounds?: number[][];
  merges?: number[][];
}

type Percent = number | null;

interface Figures {
  last: Percent;
  old: Percent;
  new: Percent;
  forgetting: Percent;
  count_error: Percent;
  rightly_named: Percent;
  wrongly_named: Percent;
  test_images: number;
  overall: Percent[];
  assigned: Percent[];
  found: number[];
  true: number[];
  matrix: Percent[][];
  notes: string[];
}

interface Listing {
  total: number;
  images: number;
  groups: [size: number, rows: number[]][];
}

interface Tally {
  columns: string[];
  counts: number[][];
}

interface Records {
  gap: number;
  days: number;
  bases: Record<string, number>;
  notes: string[];
  dates: Tally;
  hours: Tally;
  firsts: { name: string; site: string; time: string; image: number }[];
}

interface Details {
  site: string;
  time: string;
}

/** By the name that each is loaded under. */
interface Facts {
  overview: Overview;
  images: { ids: string[]; groups: number[]; hasCloseUp: string; paths: Record<number, string> }; // a path only if the id is not it
  questions: { questions: Question[]; asked: Record<string, number>; outlook: string };
  log: { lines: Logged[]; total: number };
  count: { sessions: Evidence[]; labelled: number[]; likelyMerges: number };
  accuracy: { figures: Figures; hasTestSet: boolean } | { reason: string };
  files: { skipped: string[][]; skippedTotal: number; copies: Listing; bursts: Listing };
  species: ({ names: string[]; sites: Tally; isCut: boolean } & (Records | { dates?: undefined })) | { reason: string };
  map: { points: [row: number, x: number, y: number][]; standIns: string };
  [details: `details/${number}`]: Details;
  [lookalikes: `lookalikes/${number}`]: { rows: number[] };
  [members: `members/${number}`]: { likeness: number[]; doubt: number[] };
  [parts: `parts/${string}`]: { parts: number[][] };
}

/** A report holds its pictures too, in base 64 by row. */
interface Embedded extends Facts {
  thumbnails: Record<number, string>;
  enlargements: Record<number, string>;
  closeUps: Record<number, string>;
  details?: Record<number, Details>;
  missing: number[]; // the rows whose photos have moved or changed
  withheld: number[]; // and those that may show people
}

interface Order {
  action: string;
  category?: number;
  value?: number | string;
  images?: number[];
  followers?: number[];
  spared?: number[];
  lookalikes?: boolean;
}

interface Change {
  order?: Order;
  compared?: [first: number, second: number, same: boolean];
  names?: [category: number, name: string][];
  undo?: number;
  redo?: number;
  shown?: number;
  accepted?: boolean;
  spelt?: boolean;
}

interface Preview {
  has_followers: boolean;
  warnings: string[];
  meant: string | null;
  meant_id: number | null;
  is_number: boolean;
  size: number;
  moves: { source: string; target: string; size: number; images: number[] }[];
}

type Reply = { preview: Preview } | { outcome: { entry: number | null; decisions: string[] }; overview: Overview };
