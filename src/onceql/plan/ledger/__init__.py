"""The ledger's question at every start: will this write again what a sink holds, or leave out what it held?"""
