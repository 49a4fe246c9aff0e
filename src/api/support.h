/*
 * support.h
 *		Leaving out the arguments that a call does not use.
 */
#ifndef STOCK_SUPPORT_H
#define STOCK_SUPPORT_H

#include "fmgr.h"

extern FunctionCallInfo restore_defaults(FunctionCallInfo fcinfo, int nargs);

#endif
