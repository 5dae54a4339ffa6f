// The addon calls these to build objects; addon/bridge/owners/environment.h says why.
import type { NativeRunOfValues, NativeTable, Outcome } from "./native.js";
import type { Column, Receipt } from "../values.js";

export const makers = {
  outcome: (
    kind: Outcome["kind"],
    code: string,
    message: string,
    httpStatus: number,
    receipt: Receipt,
  ): Outcome => ({ kind, code, message, httpStatus, receipt }),

  receipt: (
    queryId: Receipt["queryId"],
    committed: Receipt["committed"],
    committedStatements: number | null,
    lastCommitEpoch: bigint | null,
    firstCommitStatementIndex: number | null,
    lastCommitStatementIndex: number | null,
    completedStatements: number | null,
    statementIndex: number | null,
    terminal: boolean,
    retryable: boolean,
    status: Receipt["status"],
    serverState: Receipt["serverState"],
    cancelOutcome: Receipt["cancelOutcome"],
    cancellationReason: Receipt["cancellationReason"],
  ): Receipt => ({
    queryId,
    committed,
    committedStatements,
    lastCommitEpoch,
    firstCommitStatementIndex,
    lastCommitStatementIndex,
    completedStatements,
    statementIndex,
    terminal,
    retryable,
    status,
    serverState,
    cancelOutcome,
    cancellationReason,
  }),

  run: (count: number, joined: string, ...made: NativeRunOfValues["made"]): NativeRunOfValues => ({
    count,
    joined,
    made,
  }),

  /** The words are each column's name and type in turn. */
  table(
    rowCount: number,
    rowsChanged: number,
    lastInsertRowid: bigint | null,
    ...words: (string | null)[]
  ): NativeTable {
    const columns: Column[] = [];
    for (let i = 0; i < words.length; i += 2) {
      columns.push({ name: words[i]!, type: words[i + 1] ?? null });
    }
    return { columns, rowCount, rowsChanged, lastInsertRowid };
  },
};
