"""From a long drive and its GPS track to one record for each bridge crossing."""
