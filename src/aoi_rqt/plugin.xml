<library path=".">
  <class name="Live" type="aoi_rqt.ros.plugins.Live" base_class_type="rqt_gui_py::Plugin">
    <description>The cell's state, its camera and its verdict</description>
    <qtgui>
      <group><label>AOI cell</label></group>
      <label>Live</label>
    </qtgui>
  </class>
  <class name="Review" type="aoi_rqt.ros.plugins.Review" base_class_type="rqt_gui_py::Plugin">
    <description>Confirms, clears and renames the defects that the cell has called</description>
    <qtgui>
      <group><label>AOI cell</label></group>
      <label>Review</label>
    </qtgui>
  </class>
  <class name="Recipe" type="aoi_rqt.ros.plugins.Recipe" base_class_type="rqt_gui_py::Plugin">
    <description>Teaches, changes, tries and releases recipes</description>
    <qtgui>
      <group><label>AOI cell</label></group>
      <label>Recipe</label>
    </qtgui>
  </class>
  <class name="Trends" type="aoi_rqt.ros.plugins.Trends" base_class_type="rqt_gui_py::Plugin">
    <description>Yield, false calls, defects, offsets and cycle time</description>
    <qtgui>
      <group><label>AOI cell</label></group>
      <label>Trends</label>
    </qtgui>
  </class>
</library>
