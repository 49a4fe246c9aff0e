// What an error says about the statement that met it.
"use strict";

const QUEUE_FULL = "STOCK_QUEUE_FULL";

const LOST_CODE = /^(08|57P0|E(CONN|PIPE|TIMEDOUT|NOENT|HOST|NET|AI_AGAIN))/;
// pg gives these no code.
const LOST_MESSAGE = /^(Connection terminated|Query read timeout|timeout exceeded when trying)|is not queryable$/;

/** @param {any} error @returns {string} */
const codeOf = (error) => String(error?.code ?? "");

/** The statement may or may not have committed. @param {any} error */
const isLost = (error) => LOST_CODE.test(codeOf(error)) || LOST_MESSAGE.test(error?.message);

/** Nothing was done: no connection to a shard, no free connection, or a conflict. @param {unknown} error */
const isUndone = (error) => /^(08001|53300|40001|40P01)$/.test(codeOf(error));

/** `lock_timeout` or `statement_timeout` @param {unknown} error */
const isTimeout = (error) => /^(55P03|57014)$/.test(codeOf(error));

/** The server has answered, and the connection is still good. @param {any} error */
const isFromServer = (error) => error?.severity !== undefined && !isLost(error);

/** @param {unknown} error */
const isTransient = (error) => isLost(error) || isUndone(error) || isTimeout(error) || codeOf(error) === QUEUE_FULL;

/**
 * Whether one order of a batch can be the cause.  A user's trigger may raise anything, so this
 * rules out only what concerns the whole session: its state, its rights, the schema and the server.
 * @param {unknown} error
 */
const mayBeOneOrder = (error) =>
  isFromServer(error) && !isTransient(error) && !/^(25|28|3D|3F|42|53)/.test(codeOf(error));

/** It has the SQLSTATE that the server gives a malformed argument. @param {string} message */
const malformed = (message) => Object.assign(new TypeError(message), { code: "22023" });

const queueFull = () => Object.assign(new Error("too many orders are waiting"), { code: QUEUE_FULL });

module.exports = {
  codeOf,
  isFromServer,
  isLost,
  isTimeout,
  isTransient,
  isUndone,
  malformed,
  mayBeOneOrder,
  queueFull,
};
