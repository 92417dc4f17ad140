function peer = python_peer (script, varargin)
  peer = peer_program (tool ('bin/python'), own_file (script), varargin{:});
end
